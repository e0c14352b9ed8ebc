package kubernetes_test

import (
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes"
	"github.com/podscale/podscale/test/sandbox"
)

func TestCredentialsAndNamespaceAreFoundAsKubectlFindsThem(t *testing.T) {
	box := sandbox.ControlPlane(t)
	ofContext, ofFile, ofFlag := box.Namespace(t), box.Namespace(t), box.Namespace(t)
	var tunnels atomic.Int32
	tunnel := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		tunnels.Add(1)
		server, err := net.Dial("tcp", strings.TrimPrefix(box.Config.Host, "https://"))
		if err != nil {
			return
		}
		defer server.Close()
		client, _, _ := http.NewResponseController(w).Hijack()
		_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(client, server) }()
		_, _ = io.Copy(server, client)
	}))
	defer tunnel.Close()
	kubeconfig := box.EditKubeconfig(t, func(cluster *api.Cluster, user *api.AuthInfo, context *api.Context) {
		const version = "client.authentication.k8s.io/v1"
		answer := `{"apiVersion": "` + version + `", "kind": "ExecCredential", ` +
			`"status": {"token": "` + user.Token + `"}}`
		*user = api.AuthInfo{Exec: &api.ExecConfig{
			APIVersion:      version,
			Command:         "echo",
			Args:            []string{answer},
			InteractiveMode: api.NeverExecInteractiveMode,
		}}
		cluster.ProxyURL = tunnel.URL
		context.Namespace = ofContext
	})
	t.Setenv("KUBECONFIG", "/no/such/file:"+kubeconfig)
	for want, config := range map[string]provider.Config{
		ofContext: {},
		ofFile:    {Settings: []byte("namespace: " + ofFile)},
		ofFlag: {
			Settings:  []byte("{namespace: " + ofFile + ", context: missing}"),
			Namespace: ofFlag,
			Context:   "sandbox",
		},
	} {
		config.Cluster = "train"
		p, err := kubernetes.Open(t.Context(), config)
		must(t, err)
		_, err = p.Create(t.Context(), request(1, unattended))
		must(t, err)
		must(t, p.Close())
		equal(t, "pods in "+want, len(box.LivePods(t, want, "")), 1)
	}
	if tunnels.Load() == 0 {
		t.Error("the kubeconfig's proxy was not used")
	}
}

func TestBadCredentialsAreDeniedWithoutBeingShown(t *testing.T) {
	r := newRig(t)
	kubeconfig := r.box.EditKubeconfig(t, func(_ *api.Cluster, user *api.AuthInfo, _ *api.Context) {
		user.Token = "expired-secret"
	})
	_, err := r.open(provider.Config{Kubeconfig: kubeconfig}).List(t.Context(), provider.Filter{})
	fails(t, err, provider.ErrDenied, "sign in again")
	if strings.Contains(err.Error(), "expired-secret") {
		t.Error(err)
	}
}
