package machine

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strconv"

	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

const (
	loopback        = "127.0.0.1"
	innerKubeconfig = "inner.kubeconfig"
)

// RunControlPlane runs a control plane on loopback, with nodes that kwok simulates. It needs no root.
func (m *Machine) RunControlPlane(ctx context.Context, kwok, kwokModule string, ready func()) error {
	ports, err := freePorts(3)
	if err != nil {
		return err
	}
	return m.run(ctx, ready,
		func() error { return m.credentials(loopback, ports[0], ports[0]) },
		func() error {
			return m.controlPlane(m.path("etcd"), ports[1], ports[2], "--secure-port="+strconv.Itoa(ports[0]),
				"--bind-address="+loopback, "--advertise-address="+loopback, "--endpoint-reconciler-type=none")
		},
		func() error { return m.simulatedNodes(kwok, kwokModule) })
}

// credentials writes the server's keys and two kubeconfigs: one for the sandbox's programs, one for its users.
func (m *Machine) credentials(address string, innerPort, outerPort int) error {
	ips := []net.IP{net.ParseIP(address), net.ParseIP(loopback), net.ParseIP("10.96.0.1")}
	certificate, key, err := cert.GenerateSelfSignedCertKey("localhost", ips, []string{"kubernetes.default.svc"})
	if err != nil {
		return err
	}
	accountKey, err := keyutil.MakeEllipticPrivateKeyPEM()
	if err != nil {
		return err
	}
	token := rand.Text()
	kubeconfig := func(host string, port int) api.Config {
		server := &api.Cluster{Server: fmt.Sprintf("https://%s:%d", host, port), CertificateAuthorityData: certificate}
		current := &api.Context{Cluster: "sandbox", AuthInfo: "admin", Namespace: "default"}
		return api.Config{
			Clusters:       map[string]*api.Cluster{"sandbox": server},
			AuthInfos:      map[string]*api.AuthInfo{"admin": {Token: token}},
			Contexts:       map[string]*api.Context{"sandbox": current},
			CurrentContext: "sandbox",
		}
	}
	return errors.Join(
		os.WriteFile(m.path("server.crt"), certificate, 0o600),
		os.WriteFile(m.path("server.key"), key, 0o600),
		os.WriteFile(m.path("accounts.key"), accountKey, 0o600),
		os.WriteFile(m.path("tokens.csv"), []byte(token+",admin,1,system:masters\n"), 0o600),
		clientcmd.WriteToFile(kubeconfig(address, innerPort), m.path(innerKubeconfig)),
		clientcmd.WriteToFile(kubeconfig(loopback, outerPort), m.Kubeconfig()))
}

func (m *Machine) controlPlane(etcdDir string, etcdPort, peerPort int, serverFlags ...string) error {
	etcd, peer := fmt.Sprintf("http://%s:%d", loopback, etcdPort), fmt.Sprintf("http://%s:%d", loopback, peerPort)
	m.start("etcd", "--data-dir="+etcdDir, "--unsafe-no-fsync",
		"--listen-client-urls="+etcd, "--advertise-client-urls="+etcd,
		"--listen-peer-urls="+peer, "--initial-advertise-peer-urls="+peer, "--initial-cluster=default="+peer)
	m.start("kube-apiserver", append(serverFlags, "--etcd-servers="+etcd,
		"--feature-gates=WatchList=false", // with the pinned etcd, which is old, WatchList breaks kwok's watches
		"--tls-cert-file=server.crt", "--tls-private-key-file=server.key", "--token-auth-file=tokens.csv",
		"--authorization-mode=RBAC", "--service-cluster-ip-range=10.96.0.0/16",
		"--service-account-key-file=accounts.key", "--service-account-signing-key-file=accounts.key",
		"--service-account-issuer=https://kubernetes.default.svc", "--kubelet-preferred-address-types=InternalIP")...)
	if err := m.await("kubectl", "get", "--raw=/readyz"); err != nil {
		return err
	}
	common := []string{"--kubeconfig=" + innerKubeconfig, "--leader-elect=false", "--secure-port=0"}
	m.start("kube-controller-manager", append(common, "--service-account-private-key-file=accounts.key",
		"--root-ca-file=server.crt", "--flex-volume-plugin-dir="+m.path("volume-plugins"))...)
	m.start("kube-scheduler", common...)
	return m.await("kubectl", "get", "serviceaccount", "default")
}

const simulatedNode = `
apiVersion: v1
kind: Node
metadata:
  name: simulated
  labels: {kubernetes.io/hostname: simulated, kubernetes.io/os: linux, kubernetes.io/arch: ` + runtime.GOARCH + `}
status:
  capacity: &size {cpu: 100k, memory: 1Pi, ephemeral-storage: 1Pi, pods: 100k, nvidia.com/gpu: 10k, google.com/tpu: 10k}
  allocatable: *size
`

func (m *Machine) simulatedNodes(kwok, module string) error {
	// Simulated pods get loopback addresses, so that a connection to one by mistake cannot leave the machine.
	args := []string{"--kubeconfig=" + m.path(innerKubeconfig), "--manage-all-nodes",
		"--node-lease-duration-seconds=40", "--node-ip=" + loopback, "--cidr=127.64.0.1/10"}
	for _, stage := range []string{"node/fast/node-initialize", "node/heartbeat-with-lease/node-heartbeat-with-lease",
		"pod/fast/pod-ready", "pod/fast/pod-complete", "pod/fast/pod-delete"} {
		args = append(args, "--config="+filepath.Join(module, "kustomize", "stage", stage+".yaml"))
	}
	m.start(kwok, args...)
	if err := m.do(simulatedNode, "kubectl", "create", "--validate=false", "--filename=-"); err != nil {
		return err
	}
	return m.awaitNode("simulated")
}

func (m *Machine) awaitNode(name string) error {
	if err := m.await("kubectl", "wait", "node/"+name, "--for=condition=Ready", "--timeout=1s"); err != nil {
		return err
	}
	// The node controller would lift this taint itself, but seconds later.
	_ = m.do("", "kubectl", "taint", "node", name, "node.kubernetes.io/not-ready-")
	return nil
}
