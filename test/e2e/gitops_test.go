package e2e

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/podscale/podscale/autoscaler"
	"github.com/podscale/podscale/test/sandbox"
)

// applyRendered passes what `render -d` prints for a file to a command of kubectl.
func (u *user) applyRendered(verb, text string) string {
	u.t.Helper()
	objects := u.run("render", "-d", u.file(text+"autoscaler_image: "+autoscalerImage+"\n"))
	return u.box.Kubectl(u.t, objects, verb, "-f", "-")
}

func (u *user) awaitRunningWorkers(cluster string, count int) {
	u.t.Helper()
	u.awaitPods(workers, count)
	u.await(cluster, "its workers", func(s autoscaler.Status) bool {
		return s.Autoscaling && s.Detached && s.Settled && s.Type("w").Running == count
	})
}

func TestRenderedObjectsBringAClusterUpChangeItAndTakeItDown(t *testing.T) {
	u := onNode(t)
	data := filepath.Join(t.TempDir(), "data")
	content := make([]byte, 400<<10) // This does not fit into one object that `kubectl apply` makes.
	_, _ = rand.Read(content)
	must(t, os.WriteFile(data, content, 0o600))
	mounts := "file_mounts: {/tmp/data: " + data + "}\n"
	const settings = "provider: {manifests: [{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}]}\n"

	u.applyRendered("apply", sleepers("g", 1)+mounts+settings)
	u.awaitRunningWorkers("g", 1)
	first := u.pods(workers)[0]
	equal(t, "the mount", u.try("exec", "g", "--node", first, "--", "cat", "/tmp/data").stdout, string(content))

	t.Log("applying again changes nothing, not even a size that a scale call has set")
	u.run("scale", "g", "w=2", "--wait")
	versions := func() string {
		return u.kubectl("get", "deployments,roles,secrets",
			"-o", "jsonpath={.items[*].metadata.generation} {.items[*].metadata.uid}") + fmt.Sprint(u.pods(""))
	}
	before := versions()
	for line := range strings.Lines(u.applyRendered("apply", sleepers("g", 1)+mounts+settings)) {
		contains(t, line, " unchanged")
	}
	equal(t, "the objects", versions(), before)
	contains(t, u.try("up", u.file(sleepers("g", 3))).stderr, "comes from the objects of `podscale render -d`")
	u.run("scale", "g", "w=auto")

	must(t, os.WriteFile(data, []byte("less"), 0o600))
	u.applyRendered("apply", sleepers("g", 3)+mounts)
	u.awaitRunningWorkers("g", 3)
	equal(t, "the manifest that has left the file", u.kubectl("get", "cm/settings", "--ignore-not-found"), "")

	u.applyRendered("delete", sleepers("g", 3)+mounts)
	u.awaitNothingLeft()
}

func TestARenderedClusterTakesOverFromUpAndStaysDownAfterItsLifetime(t *testing.T) {
	u := onNode(t)
	u.run("up", "-d", u.file(sleepers("g", 1)))
	node := u.pods(workers)[0]
	limited := sleepers("g", 1) + "max_lifetime_minutes: 600\n"
	u.applyRendered("apply", limited)
	sandbox.Eventually(t, func() error { return unless(len(u.storedPrograms()) == 0, "the programs are still there") })
	pod := u.awaitPods(ofAutoscaler, 1)[0]
	u.await("g", "the new file", func(s autoscaler.Status) bool { return s.Usage != nil })
	equal(t, "the node", fmt.Sprint(u.pods(workers)), "["+node+"]")

	u.setStoredFile("g", "max_lifetime_minutes: 600", "max_lifetime_minutes: 0.02")
	awaitStayingDown := func(pod string) {
		sandbox.Eventually(t, func() error {
			log, _ := u.box.TryKubectl("", "logs", "-n", u.namespace, pod)
			return unless(strings.Contains(log, "stays down until its file changes"), "its log is %s", log)
		})
	}
	awaitStayingDown(pod)
	u.kubectl("delete", "pod", pod)
	awaitStayingDown(u.awaitPods(ofAutoscaler, 1)[0])
	contains(t, u.try("status", "g").stderr, "it ended by itself")
	u.awaitPods(workers, 0)
	contains(t, u.try("up", u.file(limited)).stderr, "comes from the objects of `podscale render -d`")

	u.applyRendered("apply", sleepers("g", 2))
	u.awaitRunningWorkers("g", 2)
	u.run("down", "g", "--yes")
	u.awaitNothingLeft()
}

func TestWhatCannotBeRenderedIsRefused(t *testing.T) {
	u := onControlPlane(t)
	const clusterWide = "autoscaler_image: x\nprovider: {manifests: [{apiVersion: v1, kind: PersistentVolume, " +
		"metadata: {name: v}, spec: {}}]}"
	for rest, want := range map[string]string{"": "autoscaler_image", clusterWide: "persistentvolume/v"} {
		r := u.try("render", "-d", u.file(sleepers("g", 0)+rest))
		equal(t, "the exit code and the output", fmt.Sprint(r.code, r.stdout), "2")
		contains(t, r.stderr, want)
	}
}
