package e2e

import (
	"context"
	"crypto/rand"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/podscale/podscale/autoscaler"
	"github.com/podscale/podscale/test/sandbox"
)

const webCluster = `
cluster_name: web
framework: none
head_node_type: head
available_node_types:
  head:
    node_config:
      image: busybox:1.36
      command:
        - sh
        - -c
        - >-
          echo hello from $HOSTNAME; hostname >/tmp/index.html; httpd -p 8080 -h /tmp;
          trap exit TERM; sleep infinity & wait
  typo: {node_config: {image: "127.0.0.1:1/no-such-image:1"}}
  greedy:
    node_config:
      spec:
        terminationGracePeriodSeconds: 0
        containers:
          - {name: sidecar, image: "busybox:1.36", command: [sleep, infinity]}
          - name: main
            image: busybox:1.36
            command: [sh, -c, "sleep 1; exec tail /dev/zero"]
            resources: {limits: {memory: 32Mi}}
`

func TestReachingRealPods(t *testing.T) {
	u := onNode(t)
	u.up(u.file(webCluster))
	head := u.pods("")[0]
	within := func(t *testing.T) *user {
		inner := *u
		inner.t = t
		return &inner
	}

	t.Run("exec passes input, both outputs and the exit code", func(t *testing.T) {
		u := within(t)
		const script = `tr a-z A-Z; echo "$1 $PODSCALE_CLUSTER $PODSCALE_NODE_ID" >&2; exit 7`
		r := finish(u.command("exec", "web", "--", "sh", "-c", script, "-", "$(id) ;"), "quiet")
		equal(t, "the result", r, result{"QUIET", "$(id) ; web " + head + "\n", 7})
		withTerminal := u.run("exec", "web", "-t", "--node", head, "--", "sh", "-c", "test -t 1 && echo a terminal")
		contains(t, withTerminal, "a terminal")
	})
	t.Run("logs", func(t *testing.T) { equal(t, "the log", within(t).run("logs", "web"), "hello from "+head) })
	t.Run("cp copies a tree there and back", func(t *testing.T) {
		u := within(t)
		dir := t.TempDir()
		large := make([]byte, 3<<20)
		_, _ = rand.Read(large)
		tree := filepath.Join(dir, "a 'tree'")
		must(t, os.MkdirAll(filepath.Join(tree, "sub"), 0o755))
		must(t, os.WriteFile(filepath.Join(tree, "sub", "-data"), large, 0o755))
		must(t, os.Symlink("sub/-data", filepath.Join(tree, "link")))
		u.run("cp", "web", tree, ":/tmp/$(new) name")
		u.run("cp", "web", head+":/tmp/$(new) name", dir)
		u.run("cp", "web", ":/tmp/$(new) name/link", filepath.Join(dir, "single"))
		for _, path := range []string{"$(new) name/link", "single"} {
			info, err := os.Stat(filepath.Join(dir, path))
			must(t, err)
			if read(t, filepath.Join(dir, path)) != string(large) || info.Mode()&0o100 == 0 {
				t.Errorf("%s came back changed", path)
			}
		}
		if r := u.try("cp", "web", ":/no/such/file", dir); r.code != 1 || !strings.Contains(r.stderr, "/no/such") {
			t.Errorf("got %+v", r)
		}
	})
	t.Run("forward is on loopback and follows a replaced head", func(t *testing.T) {
		u := within(t)
		port := u.forward("web", "0:8080")
		port.awaitPage(head + "\n")
		u.kubectl("delete", "pod", head)
		status := u.await("web", "a new head", func(s autoscaler.Status) bool {
			return s.Head.Ready && s.Head.ID != head
		})
		port.awaitPage(status.Head.ID + "\n")
	})
	t.Run("status says why real pods fail", func(t *testing.T) {
		u := within(t)
		u.run("scale", "web", "typo=1", "greedy=1")
		u.awaitWords("web", `cannot pull its image: image "127.0.0.1:1/no-such-image:1"`)
		u.awaitWords("web", "ran out of memory: container main: OOMKilled")
	})
	u.downLeavesNothing("web")
}

func TestACommandWhoseConnectionIsLostHasNotSucceeded(t *testing.T) {
	u := onNode(t)
	id := u.run("nodes", "create", example("pods/cluster.yaml"), "--type", "worker")
	u.kubectl("wait", "pod/"+id, "--for=condition=Ready", "--timeout=2m")
	proxy := u.box.Proxy(t)
	connected, cut := context.WithCancel(t.Context())
	defer cut()
	proxy.Inject(`/exec$`, sandbox.Always, func(w http.ResponseWriter, r *http.Request, upstream http.Handler) {
		upstream.ServeHTTP(w, r.WithContext(connected))
	})
	command := u.start("exec", "pool", "--node", id, "--kubeconfig", proxy.Kubeconfig,
		"--", "sh", "-c", "echo begun; sleep 600")
	command.await("begun")
	cut()
	equal(t, "it failed", command.wait() != nil, true)
	contains(t, command.String(), "the connection was lost")
}
