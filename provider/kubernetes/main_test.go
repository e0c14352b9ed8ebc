package kubernetes_test

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes"
	"github.com/podscale/podscale/test/sandbox"
)

func TestMain(m *testing.M) { sandbox.Main(m) }

const (
	running = `{image: busybox}`
	// No scheduler picks up this pod, so its status stays as the test sets it.
	unattended = `{spec: {schedulerName: nobody, containers: [{name: main, image: busybox}]}}`

	postPod  = `^POST .*/pods$`
	listPods = `^GET .*/pods$`
	anyWrite = `^(POST|PUT|PATCH|DELETE) `
)

var must = sandbox.Must

// rig is a provider in a namespace of its own, behind a proxy that counts requests and injects faults.
type rig struct {
	provider.Provider
	t         *testing.T
	box       *sandbox.Sandbox
	proxy     *sandbox.Proxy
	namespace string
}

func newRig(t *testing.T) *rig {
	box := sandbox.ControlPlane(t)
	t.Parallel()
	r := &rig{t: t, box: box, proxy: box.Proxy(t), namespace: box.Namespace(t)}
	r.Provider = r.open(provider.Config{})
	return r
}

// open opens another provider. By default it has the cluster, the namespace and the proxy of the rig.
func (r *rig) open(config provider.Config) provider.Provider {
	config.Cluster = cmp.Or(config.Cluster, "train")
	config.Namespace = cmp.Or(config.Namespace, r.namespace)
	config.Kubeconfig = cmp.Or(config.Kubeconfig, r.proxy.Kubeconfig)
	p, err := kubernetes.Open(r.t.Context(), config)
	must(r.t, err)
	r.t.Cleanup(func() { _ = p.Close() })
	return p
}

func request(count int, config string) provider.CreateRequest {
	return provider.CreateRequest{
		ID:       sandbox.NewName(),
		Count:    count,
		Template: provider.Template{Type: "cpu", Config: []byte(config)},
	}
}

func headTemplate(config string) provider.Template {
	return provider.Template{Type: "head", Role: provider.Head, Config: []byte(config)}
}

func (r *rig) create(count int, config string) []provider.Node {
	r.t.Helper()
	nodes, err := r.Create(r.t.Context(), request(count, config))
	must(r.t, err)
	return nodes
}

func (r *rig) list(filter provider.Filter) []provider.Node {
	r.t.Helper()
	nodes, err := r.List(r.t.Context(), filter)
	must(r.t, err)
	return nodes
}

func (r *rig) pods() int { return len(r.box.LivePods(r.t, r.namespace, "")) }

func (r *rig) kubectl(args ...string) string {
	r.t.Helper()
	return r.box.Kubectl(r.t, "", append([]string{"-n", r.namespace}, args...)...)
}

// query returns what a JSONPath selects of an object, which is given as KIND/NAME, or of all objects of a KIND.
func (r *rig) query(object, jsonPath string) string {
	r.t.Helper()
	return r.kubectl("get", object, "-o", "jsonpath="+jsonPath)
}

// owned lists the objects in the namespace that belong to a cluster, as one string in brackets.
func (r *rig) owned() string {
	r.t.Helper()
	return fmt.Sprint(r.box.Owned(r.t, r.namespace))
}

func (r *rig) awaitNode(id string, holds func(provider.Node) bool) provider.Node {
	r.t.Helper()
	var node provider.Node
	sandbox.Eventually(r.t, func() (err error) {
		node, err = r.Get(r.t.Context(), id)
		return cmp.Or(err, sandbox.Unless(holds(node), "the node is %+v, with fault %+v", node, node.Fault))
	})
	return node
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

// fails requires an error of a kind, whose message contains all the given words.
func fails(t *testing.T, err, kind error, words ...string) {
	t.Helper()
	if !errors.Is(err, kind) {
		t.Fatalf("got %v, want %v", err, kind)
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			t.Errorf("%q does not mention %q", err, word)
		}
	}
}
