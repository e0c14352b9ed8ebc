package e2e

import (
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/podscale/podscale/test/sandbox"
)

func (u *user) secretData(name string) map[string][]byte {
	return decode[corev1.Secret](u.t, u.kubectl("get", "secret", name, "-o", "json")).Data
}

func (u *user) keyPair(secret string) tls.Certificate {
	data := u.secretData(secret)
	pair, err := tls.X509KeyPair(data["tls.crt"], data["tls.key"])
	must(u.t, err)
	return pair
}

func TestACertificateThatEndsSoonIsToldOfAndRenewedAndADeletedOneIsRestored(t *testing.T) {
	u := onControlPlane(t)
	text := strings.Replace(rayCluster, "plain: {", "plain: {min_workers: 2, ", 1)
	file := u.file(text + tokenAndTLS)
	u.startWithoutRay(file, "r")
	equal(t, "whether a new cluster warns", strings.Contains(u.run("status", "r"), "certificate of"), false)
	before := u.nodeUIDs()
	u.sameAs(file)

	authority, shared := u.keyPair("podscale-r-ca"), u.keyPair("podscale-r-tls")
	shared.Leaf.NotAfter = time.Now().Add(59 * 24 * time.Hour)
	der, err := x509.CreateCertificate(rand.Reader, shared.Leaf, authority.Leaf,
		shared.Leaf.PublicKey, authority.PrivateKey)
	must(t, err)
	aged := map[string][]byte{"tls.crt": pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})}
	u.kubectl("patch", "secret", "podscale-r-tls", "-p", encode(t, map[string]any{"data": aged}))
	contains(t, u.run("status", "r"), "ends by "+shared.Leaf.NotAfter.UTC().Format(time.DateOnly),
		"`podscale up` renews it")

	running := u.start("up", file, "--metrics-address=0")
	running.await("secret/podscale-r-tls changed")
	renewed := u.keyPair("podscale-r-tls")
	must(t, renewed.Leaf.CheckSignatureFrom(authority.Leaf))
	equal(t, "whether it lasts a year", time.Until(renewed.Leaf.NotAfter) > 360*24*time.Hour, true)
	equal(t, "whether the key is the same",
		string(renewed.Leaf.RawSubjectPublicKeyInfo), string(shared.Leaf.RawSubjectPublicKeyInfo))
	equal(t, "the nodes", u.nodeUIDs(), before)

	// The autoscaler reads the Secrets before it restores the policy, so it has seen them by then.
	running.abandon()
	running = u.start("up", u.file(text+allSwitches), "--metrics-address=0")
	running.await("networkpolicy/podscale-r-policy created")
	u.kubectl("delete", "networkpolicy", "podscale-r-policy")
	running.await("restored networkpolicy/podscale-r-policy")
	u.kubectl("delete", "secret", "podscale-r-ca")
	running.await("restored secret/podscale-r-ca")
	equal(t, "whether the authority is the same", u.keyPair("podscale-r-ca").Leaf.Equal(authority.Leaf), true)

	running.abandon()
	key := string(u.secretData("podscale-r-tls")["tls.key"])
	u.kubectl("delete", "secret", "podscale-r-tls")
	running = u.start("up", file, "--metrics-address=0")
	running.await("secret/podscale-r-tls created")
	equal(t, "whether up makes it with the same key", string(u.secretData("podscale-r-tls")["tls.key"]) == key, true)

	running.abandon()
	u.kubectl("delete", "secret", "podscale-r-ca")
	contains(t, u.try("up", file).stderr, "someone has deleted secret/podscale-r-ca")
	u.downLeavesNothing("r")
}

func TestWhatCannotBeProtectedAsTheFileAsksIsRefusedWithItsPlace(t *testing.T) {
	u := onControlPlane(t)
	const redis = "head_fault_tolerance: {redis: r}\nprovider: {companions: {r: "
	for want, keys := range map[string]string{
		"security.network_policy.allow.0.podSelecter: unknown key": "security: " +
			"{network_policy: {allow: [{podSelecter: {}}]}}",
		"security.network_policy.allow.0: needs a podSelector": "security: {network_policy: {allow: [{}]}}",
		"security.network_policy: no policy protects the node type": "security: {network_policy: true}\n" +
			"provider: {patches: [{patch: {spec: {hostNetwork: true}}}]}",
		"sets RAY_USE_TLS, which security.tls sets itself": tokenAndTLS +
			"provider: {patches: [{patch: {spec: {containers: [{env: [{name: RAY_USE_TLS, value: '0'}]}]}}}]}",
		"security: cannot be honoured with provider.object": tokenAndTLS +
			"provider: {object: {kind: RayCluster}}",
		`head_fault_tolerance.redis: provider.companions has no "r"`: "head_fault_tolerance: {redis: r}",
		"needs `preset: redis`": redis + "{image: redis, ports: [6379]}}}",
		"must have one replica": redis + "{preset: redis, replicas: 2}}}",
		"has a command or a password": redis +
			"{preset: redis, args: [--requirepass, x]}}}",
		"cidr: expected an address": "security: {network_policy: {allow: [{ipBlock: {cidr: 10.0.0.0}}]}}",
		"serve: needs the Service r-serve": "serve: {applications: [{import_path: 'a:b'}]}\n" +
			"provider: {companions: {serve: {image: x, ports: [80]}}}",
	} {
		refused := u.try("up", u.file(rayCluster+keys))
		equal(t, "the exit code for "+keys, refused.code, 2)
		contains(t, refused.stderr, want)
		contains(t, refused.stderr, "cluster.yaml:")
	}
	withOldPlugin := u.withPrograms(mixPrograms(t, u.bin, sandbox.ReleasePrograms(t)))
	refused := withOldPlugin.try("up", u.file(rayCluster+tokenAndTLS))
	contains(t, refused.stderr, "security: this provider, or this version of its plugin, cannot do that")
	equal(t, "what was made", len(u.box.Owned(t, u.namespace)), 0)
}
