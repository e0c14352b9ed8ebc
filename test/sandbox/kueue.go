package sandbox

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/podscale/podscale/test/sandbox/internal/install"
)

const (
	kueueModule = "sigs.k8s.io/kueue"
	// queuedLabel marks the namespaces whose pods Kueue's webhooks see.
	queuedLabel = "kueue-sees-pods"
	// kueueAddress is free, because the node tier has a network of its own.
	kueueAddress = "https://127.0.0.1:9443"
)

const kueueConfig = `
apiVersion: config.kueue.x-k8s.io/v1beta2
kind: Configuration
namespace: kueue-system
integrations: {frameworks: [pod]}
webhook: {host: 127.0.0.1, port: 9443, certDir: %q}
health: {healthProbeBindAddress: "127.0.0.1:9444"}
metrics: {bindAddress: "0"}
leaderElection: {leaderElect: false}
clientConnection: {qps: 200, burst: 400}
featureGates: {VisibilityOnDemand: false}
`

// QueuedNamespace is [Sandbox.Namespace] on the node tier, for a namespace whose pods the real Kueue takes on.
// It has no queue yet. The ResourceFlavor "any" exists.
func (s *Sandbox) QueuedNamespace(t testing.TB) string {
	t.Helper()
	s.kueue.Do(func() { s.startKueue(t) })
	Eventually(t, func() error { // This passes through one of Kueue's webhooks.
		const flavor = "{apiVersion: kueue.x-k8s.io/v1beta2, kind: ResourceFlavor, metadata: {name: any}}"
		if _, err := s.TryKubectl(flavor, "apply", "--server-side", "-f", "-"); err != nil {
			log, _ := os.ReadFile(s.kueuePath("log"))
			return fmt.Errorf("%w; Kueue's log ends with:\n%s", err, log[max(0, len(log)-3000):])
		}
		return nil
	})
	name := s.Namespace(t)
	s.Kubectl(t, "", "label", "namespace", name, queuedLabel+"=true")
	return name
}

func (s *Sandbox) kueuePath(name string) string {
	return filepath.Join(filepath.Dir(s.Kubeconfig), "kueue", name)
}

// startKueue runs Kueue in the node's network, and among its processes, so that it ends with those.
func (s *Sandbox) startKueue(t testing.TB) {
	path, err := install.Tool(t.Context(), "kueue", "kueue", kueueModule+"/cmd/kueue")
	need(t, err)
	module, err := install.ModuleDir(t.Context(), "kueue", kueueModule)
	need(t, err)
	Must(t, os.MkdirAll(s.kueuePath(""), 0o700))
	certificate := s.storeKueueCertificate(t)

	s.Kubectl(t, "", "apply", "--server-side", "-f", filepath.Join(module, "config", "components", "crd", "bases"))
	// Kueue does not start unless these have a conversion webhook.
	conversion := fmt.Sprintf(`{"spec": {"conversion": {"strategy": "Webhook", "webhook": {
		"conversionReviewVersions": ["v1"], "clientConfig": {"url": "%s/convert", "caBundle": %q}}}}}`,
		kueueAddress, certificate)
	for _, kind := range []string{"localqueues", "clusterqueues", "workloads", "cohorts", "multikueueclusters"} {
		s.Kubectl(t, "", "patch", "crd", kind+".kueue.x-k8s.io", "--type=merge", "-p", conversion)
	}
	webhooks := kueueWebhooks("Mutating", "mutate", certificate) + kueueWebhooks("Validating", "validate", certificate)
	s.Kubectl(t, webhooks, "apply", "-f", "-")

	Must(t, os.WriteFile(s.kueuePath("config.yaml"), fmt.Appendf(nil, kueueConfig, s.kueuePath("")), 0o600))
	log, err := os.Create(s.kueuePath("log"))
	Must(t, err)
	defer log.Close()
	kueue := exec.Command("nsenter", "--target", strconv.Itoa(s.APIServer()), "--net", "--pid", "--mount",
		path, "--config", s.kueuePath("config.yaml"))
	kueue.Env = append(os.Environ(), "KUBECONFIG="+filepath.Join(filepath.Dir(s.Kubeconfig), "inner.kubeconfig"))
	kueue.Stdout, kueue.Stderr = log, log
	Must(t, kueue.Start())
	go func() { _ = kueue.Wait() }()
}

// storeKueueCertificate makes one certificate that is both the authority and the webhooks' own, and returns it in
// base64. Kueue keeps one that is good for its Service, and this one is also good for loopback.
func (s *Sandbox) storeKueueCertificate(t testing.TB) string {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	Must(t, err)
	template := &x509.Certificate{
		Subject:               pkix.Name{CommonName: "kueue-ca"},
		DNSNames:              []string{"kueue-ca", "kueue-webhook-service.kueue-system.svc"},
		IPAddresses:           []net.IP{net.IPv4(127, 0, 0, 1)},
		NotBefore:             time.Now().Add(-time.Hour),
		NotAfter:              time.Now().AddDate(2, 0, 0),
		KeyUsage:              x509.KeyUsageDigitalSignature | x509.KeyUsageCertSign,
		ExtKeyUsage:           []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		IsCA:                  true,
		BasicConstraintsValid: true,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	Must(t, err)
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
	keyText := pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})
	args := []string{"create", "secret", "generic", "kueue-webhook-server-cert", "-n", "kueue-system"}
	files := map[string][]byte{"ca.crt": certificate, "tls.crt": certificate, "ca.key": keyText, "tls.key": keyText}
	for name, text := range files {
		Must(t, os.WriteFile(s.kueuePath(name), text, 0o600))
		args = append(args, "--from-file="+s.kueuePath(name))
	}
	s.Kubectl(t, "", "create", "namespace", "kueue-system")
	s.Kubectl(t, "", args...)
	return base64.StdEncoding.EncodeToString(certificate)
}

// kueueWebhooks returns one of Kueue's two webhook configurations, with the webhooks that plain pods need.
func kueueWebhooks(kind, verb, certificate string) string {
	text := fmt.Sprintf("---\napiVersion: admissionregistration.k8s.io/v1\nkind: %sWebhookConfiguration\n"+
		"metadata: {name: kueue-%s-webhook-configuration}\nwebhooks:\n", kind, strings.ToLower(kind))
	for _, resource := range []string{"pod", "workload", "clusterqueue", "resourceflavor"} {
		group, version, operations, selector := "kueue.x-k8s.io", "v1beta2", "CREATE", "{}"
		if resource == "pod" {
			group, version, selector = "", "v1", "{matchLabels: {"+queuedLabel+": 'true'}}"
		}
		resources := resource + "s"
		if verb == "validate" {
			operations += ", UPDATE"
		}
		if verb == "validate" && resource == "workload" {
			resources += ", workloads/status"
		}
		url := fmt.Sprintf("%s/%s-%s-%s-%s", kueueAddress, verb, strings.ReplaceAll(group, ".", "-"), version, resource)
		text += fmt.Sprintf(`- {name: %s.%s.kb.io, admissionReviewVersions: [v1], sideEffects: None, timeoutSeconds: 30,
  clientConfig: {url: %q, caBundle: %s}, namespaceSelector: %s,
  rules: [{apiGroups: [%q], apiVersions: [%s], operations: [%s], resources: [%s]}]}
`, verb, resource, url, certificate, selector, group, version, operations, resources)
	}
	return text
}
