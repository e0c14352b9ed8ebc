package e2e

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/podscale/podscale/autoscaler"
	"github.com/podscale/podscale/internal/holder"
	"github.com/podscale/podscale/test/sandbox"
)

func (u *user) listed(args ...string) []autoscaler.Summary {
	u.t.Helper()
	return decode[[]autoscaler.Summary](u.t, u.run(append([]string{"list", "-o", "json"}, args...)...))
}

func matches(t *testing.T, text, pattern string) {
	t.Helper()
	if !regexp.MustCompile(pattern).MatchString(text) {
		t.Errorf("%s does not match:\n%s", pattern, text)
	}
}

func TestListHasTheFirstOwnerAndTheSize(t *testing.T) {
	u := onControlPlane(t)
	all := []string{"*"}
	first := *u
	first.kubeconfig = u.box.User(t, u.namespace, rbacv1.PolicyRule{APIGroups: all, Resources: all, Verbs: all})
	first.run("up", "--no-autoscale", u.poolWithMinimum(1))
	u.run("up", "--no-autoscale", u.poolWithMinimum(3))
	matches(t, u.run("list"), `pool +\w+ +3 +0 +none +- +3 +192Mi +system:serviceaccount:`+u.namespace)

	proxy := u.box.Proxy(t)
	proxy.Inject(`selfsubjectreviews$`, sandbox.Always, sandbox.Answer(403, "no"))
	u.kubeconfig = proxy.Kubeconfig
	u.run("up", "--no-autoscale", "--name=anonymous", u.poolWithMinimum(0))
	equal(t, "an owner that the server does not name", u.listed()[0].Owner, "")
}

// ledCluster returns the objects of a cluster whose lock is held, and whose status is from reporter.
func ledCluster(name, leader, reporter, usage string) string {
	const objects = `
{apiVersion: v1, kind: ConfigMap, metadata: {name: podscale-NAME-record, annotations: {podscale.io/raycluster: NAME},
  labels: {podscale.io/cluster: NAME, podscale.io/component: record}}}
---
{apiVersion: v1, kind: ConfigMap, data: {status: '{"leader": %q, "autoscaling": true, "usage": %s}'},
  metadata: {name: podscale-NAME-status, labels: {podscale.io/cluster: NAME, podscale.io/component: status}}}
---
{apiVersion: coordination.k8s.io/v1, kind: Lease, spec: {holderIdentity: %q},
  metadata: {name: podscale-NAME-lock, labels: {podscale.io/cluster: NAME, podscale.io/component: lock}}}
---`
	return fmt.Sprintf(strings.ReplaceAll(objects, "NAME", name), reporter, usage, leader)
}

func TestListTellsIdleFromInUseAndUnknownInAFewRequests(t *testing.T) {
	u := onControlPlane(t)
	leader, earlier := holder.New(holder.Autoscaler), holder.New(holder.Autoscaler)
	idle := fmt.Sprintf(`{"markedAt": %q}`, time.Now().Add(-5*time.Hour).Format(time.RFC3339))
	objects := ledCluster("idle", leader, leader, idle) +
		ledCluster("stale", leader, earlier, idle) +
		ledCluster("unknown", leader, leader, `{"unknown": "the head does not answer"}`) +
		ledCluster("used", leader, leader, `{"usedBy": ["a driver"]}`)
	for i := range 196 {
		objects += ledCluster(fmt.Sprint("z", i), leader, leader, idle)
	}
	u.box.Kubectl(t, objects, "-n", u.namespace, "create", "-f", "-")
	u.kubectl("run", "operated", "--image=busybox:1.36", "--labels=ray.io/cluster=used,ray.io/node-type=head")

	proxy := u.box.Proxy(t)
	watched := *u
	watched.kubeconfig = proxy.Kubeconfig
	var table string
	var requests int
	sandbox.Eventually(t, func() error { // A lock counts for only a few seconds after its renewal.
		renewal := fmt.Sprintf(`{"spec": {"renewTime": %q}}`, time.Now().UTC().Format("2006-01-02T15:04:05.000000Z"))
		u.kubectl("patch", "lease", "podscale-idle-lock", "podscale-stale-lock", "podscale-unknown-lock",
			"podscale-used-lock", "--type=merge", "-p", renewal)
		before := proxy.Count("")
		table = watched.run("list")
		requests = proxy.Count("") - before
		return unless(strings.Count(table, "running") == 4, "the leaders are not listed:\n%s", table)
	})
	matches(t, table, `idle .* running +5h .*\nstale .* running +- .*\nunknown .* running +- .*\n`+
		`used +\w+ +1 +0 +running +in use .*\nz0 +\w+ +0 +0 +none +- `)
	equal(t, "the rows", strings.Count(table, "\n"), 200)
	equal(t, "the requests", requests, 5)
}

func TestListOfAllNamespacesCoversWhatTheUserMayRead(t *testing.T) {
	u := onControlPlane(t)
	second, closed := newUser(t, u.box), newUser(t, u.box)
	for i, other := range []*user{u, second, closed} {
		other.run("up", "--no-autoscale", u.poolWithMinimum(i))
	}
	nodesOf := func(lister *user) string {
		nodes := map[string]int{u.namespace: -1, second.namespace: -1, closed.namespace: -1}
		for _, cluster := range lister.listed("-A") {
			nodes[cluster.Namespace] = cluster.Nodes
		}
		return fmt.Sprint(nodes[u.namespace], nodes[second.namespace], nodes[closed.namespace])
	}
	equal(t, "with all rights", nodesOf(u), "0 1 2")
	matches(t, u.run("list", "-A"), `(?s)^NAMESPACE +NAME .*\n`+second.namespace+` +pool `)

	member := *u
	reading := rbacv1.PolicyRule{APIGroups: []string{"*"}, Resources: []string{"*"}, Verbs: []string{"list"}}
	member.kubeconfig = u.box.User(t, u.namespace, reading)
	equal(t, "with one Role", nodesOf(&member), "0 -1 -1")

	// The proxy refuses as the API server would for a user with a Role in two of the namespaces.
	proxy := u.box.Proxy(t)
	limited := *u
	limited.kubeconfig = proxy.Kubeconfig
	refuse := func(pattern string) { proxy.Inject(pattern, sandbox.Always, sandbox.Answer(403, "forbidden")) }
	refuse(`^GET /api/v1/configmaps$|/namespaces/` + closed.namespace + `/`)
	equal(t, "with the right to list namespaces", nodesOf(&limited), "0 1 -1")
	equal(t, "its warnings", limited.try("list", "-A").stderr, "")

	refuse(`^GET /api/v1/namespaces$`)
	equal(t, "with one context", nodesOf(&limited), "0 -1 -1")
	config, err := clientcmd.LoadFromFile(limited.kubeconfig)
	must(t, err)
	current := config.Contexts[config.CurrentContext]
	config.Clusters["far"] = &api.Cluster{Server: "https://127.0.0.1:1"}
	config.Contexts["far"] = &api.Context{Cluster: "far", Namespace: "elsewhere"}
	for _, namespace := range []string{second.namespace, closed.namespace} {
		config.Contexts[namespace] = &api.Context{Cluster: current.Cluster, Namespace: namespace}
	}
	must(t, clientcmd.WriteToFile(*config, limited.kubeconfig))
	equal(t, "with more contexts", nodesOf(&limited), "0 1 -1")
	contains(t, limited.try("list", "-A").stderr, "may not list namespaces", second.namespace)
	equal(t, "requests about another server's namespace", proxy.Count("/elsewhere/"), 0)

	refuse(`/configmaps$`)
	r := limited.try("list", "-A")
	equal(t, "the code if all refuse", r.code, 1)
	contains(t, r.stderr, "no namespace lets you")
}
