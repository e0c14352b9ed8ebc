package machine

import (
	"embed"
	"errors"
	"os"
	"strconv"
	"text/template"

	"github.com/podscale/podscale/test/sandbox/internal/install"
)

const (
	nodeIP      = "10.88.0.1"
	nodeAPIPort = 6443
)

//go:embed node
var nodeFiles embed.FS

func (m *Machine) network() error {
	const commands = "link set lo up\n" +
		"link add cni0 type bridge\n" +
		"addr add " + nodeIP + "/16 dev cni0\n" +
		"link set cni0 up\n"
	return m.do(commands, "ip", "-batch", "-")
}

func (m *Machine) node() error {
	if err := m.writeNodeFiles(); err != nil {
		return err
	}
	m.start("containerd", "--config=containerd.toml")
	loaded := make(chan error, 1)
	go func() { loaded <- m.loadImages() }()
	serverFlags := []string{"--secure-port=" + strconv.Itoa(nodeAPIPort), "--advertise-address=" + nodeIP}
	if err := m.controlPlane("/run/etcd", 2379, 2380, serverFlags...); err != nil {
		return err
	}
	m.start("kubelet", "--config=kubelet.yaml", "--kubeconfig="+innerKubeconfig,
		"--node-ip="+nodeIP, "--hostname-override=node1")
	m.start("kube-proxy", "--config=proxy.yaml")
	m.start("coredns", "-conf", "Corefile")
	return errors.Join(<-loaded, m.awaitNode("node1"))
}

func (m *Machine) writeNodeFiles() error {
	values := map[string]string{
		"Dir":        m.Dir,
		"IP":         nodeIP,
		"CNI":        install.CNIDir,
		"Pause":      install.BusyboxImage,
		"Kubeconfig": m.path(innerKubeconfig),
	}
	err := os.WriteFile(m.path("resolv.conf"), nil, 0o644)
	for _, file := range template.Must(template.ParseFS(nodeFiles, "node/*")).Templates() {
		out, createErr := os.Create(m.path(file.Name()))
		if createErr != nil {
			return createErr
		}
		err = errors.Join(err, file.Execute(out, values), out.Close())
	}
	return err
}

func (m *Machine) loadImages() error {
	if err := m.await("ctr", "version"); err != nil {
		return err
	}
	for _, archive := range m.Images {
		if err := m.do("", "ctr", "--namespace=k8s.io", "images", "import", archive); err != nil {
			return err
		}
	}
	return nil
}
