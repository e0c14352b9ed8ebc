package soak

import (
	"context"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/test/sandbox"
)

// foreignObjects do not belong to the cluster, but resemble its objects as closely as possible.
// podscale must never change them.
const foreignObjects = `{apiVersion: v1, kind: List, items: [
	{apiVersion: v1, kind: Pod, metadata: {name: soak-a-plain},
		spec: &spec {schedulerName: nobody, containers: [{name: main, image: x}]}},
	{apiVersion: v1, kind: Pod, spec: *spec, metadata: {name: soak-a-twin, labels: &twin {
		podscale.io/cluster: soak-2, podscale.io/role: worker, podscale.io/node-type: a, podscale.io/revision: r}}},
	{apiVersion: v1, kind: ConfigMap, metadata: {name: podscale-soak-2-record, labels: *twin}},
	{apiVersion: v1, kind: Service, metadata: {name: soak-2-head, labels: *twin}, spec: {ports: [{port: 1}]}}]}`

// cluster is one cluster under test. podscale reaches the API server only through the proxy.
type cluster struct {
	scenario
	t         *testing.T
	box       *sandbox.Sandbox
	proxy     *sandbox.Proxy
	namespace string
	bin       string
	// path is where the cluster file is.
	path    string
	log     *os.File
	watcher *watcher
	// foreignVersions holds the resource versions of foreignObjects from before the storm.
	foreignVersions string

	autoscalers [2]*exec.Cmd
	mu          sync.Mutex
	counts      map[string]int
	evicted     map[string]bool
}

func newCluster(t *testing.T, box *sandbox.Sandbox, s scenario, seed uint64) *cluster {
	c := &cluster{
		scenario:  s,
		t:         t,
		box:       box,
		proxy:     box.Proxy(t),
		namespace: box.Namespace(t),
		bin:       *bin,
		counts:    map[string]int{},
		evicted:   map[string]bool{},
	}
	if c.bin == "" {
		c.bin = sandbox.Build(t, "./cmd/...")
	}
	var err error
	c.log, err = os.Create(filepath.Join(t.TempDir(), "log"))
	must(t, err)
	t.Cleanup(func() {
		for i := range c.autoscalers {
			c.killAutoscaler(i)
		}
		_ = c.log.Close()
		if t.Failed() {
			text, _ := os.ReadFile(c.log.Name())
			t.Logf("podscale's log is:\n%s", text)
		}
	})
	box.Kubectl(t, foreignObjects, "create", "-n", c.namespace, "-f", "-")
	c.foreignVersions = c.readForeignVersions()
	c.watcher = newWatcher(t, box, c.namespace, s.maximums)
	box.Quota(t, c.namespace, "pods=1000")
	c.path = filepath.Join(t.TempDir(), "cluster.yaml")
	must(t, os.WriteFile(c.path, []byte(s.file), 0o600))
	c.run("", "up", c.path, "--no-autoscale")
	c.startLoad(seed)
	for i := range c.autoscalers {
		c.startAutoscaler(i)
	}
	return c
}

func (c *cluster) command(ctx context.Context, args ...string) *exec.Cmd {
	args = append([]string{"-n", c.namespace, "--kubeconfig", c.proxy.Kubeconfig}, args...)
	cmd := exec.CommandContext(ctx, filepath.Join(c.bin, "podscale"), args...)
	cmd.Stderr = c.log
	return cmd
}

func (c *cluster) run(stdin string, args ...string) string {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(c.t.Context(), 3*time.Minute)
	defer cancel()
	cmd := c.command(ctx, args...)
	if stdin != "" {
		cmd.Stdin = strings.NewReader(stdin)
	}
	out, err := cmd.Output()
	must(c.t, unless(err == nil, "podscale %s: %v", strings.Join(args, " "), err))
	return string(out)
}

func (c *cluster) startAutoscaler(i int) {
	c.autoscalers[i] = c.command(c.t.Context(), "autoscale", "soak", "--metrics-address=off")
	must(c.t, c.autoscalers[i].Start())
}

func (c *cluster) killAutoscaler(i int) {
	if cmd := c.autoscalers[i]; cmd != nil {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	}
}

// reviveAutoscalers restarts those that have exited, as a Deployment would. An autoscaler exits if it cannot reach
// the API server when it starts.
func (c *cluster) reviveAutoscalers() {
	for i, cmd := range c.autoscalers {
		if !sandbox.Running(cmd.Process.Pid) {
			c.killAutoscaler(i)
			c.startAutoscaler(i)
		}
	}
}

func (c *cluster) readForeignVersions() string {
	const versions = "jsonpath={range .items[*]}{.metadata.name}@{.metadata.resourceVersion} {end}"
	out, err := c.box.TryKubectl(foreignObjects, "get", "-n", c.namespace, "-f", "-", "-o", versions)
	return fmt.Sprint(out, err)
}

// settle requests the final size, and checks that the cluster reaches it and stays there for three seconds.
func (c *cluster) settle() {
	c.box.Quota(c.t, c.namespace, "pods=1000")
	c.reviveAutoscalers()
	c.stopLoad()
	c.run("", "request", "soak", "--clear")
	c.run("", "scale", "soak", fmt.Sprint("a=", c.final["a"]), fmt.Sprint("b=", c.final["b"]))
	sandbox.Eventually(c.t, func() error {
		c.reviveAutoscalers()
		live, changed := c.watcher.live()
		settled := maps.Equal(live, c.final) && time.Since(changed) > 3*time.Second
		return unless(settled, "NOT SETTLED: there are %v, and %v were asked for", live, c.final)
	})
}

func (c *cluster) down() {
	c.run("", "down", "soak", "--yes")
	c.run("", "down", "contested", "--yes")
	const kinds = "pods,services,configmaps,secrets,leases,events"
	const both = provider.TagCluster + " in (soak,contested)"
	left := c.box.Kubectl(c.t, "", "get", kinds, "-n", c.namespace, "-l", both, "-o", "name")
	if left != "" {
		c.t.Errorf("LEFT BEHIND: %s", left)
	}
	if now := c.readForeignVersions(); now != c.foreignVersions {
		c.t.Errorf("FOREIGN OBJECT CHANGED: %s were %s", now, c.foreignVersions)
	}
}

func (c *cluster) count(what string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.counts[what]++
}

func (c *cluster) tally() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	faults := 0
	for what, n := range c.counts {
		if strings.HasPrefix(what, faultPrefix) {
			faults += n
		}
	}
	return fmt.Sprintf("%d faults, %d pods made: %v", faults, c.watcher.made(), c.counts)
}
