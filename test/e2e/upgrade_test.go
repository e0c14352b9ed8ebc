package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/podscale/podscale/autoscaler"
	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/test/sandbox"
)

// nodeUIDs lists the nodes' pods that are not being deleted, as NAME/UID.
func (u *user) nodeUIDs() string {
	var uids []string
	for _, pod := range u.box.LivePods(u.t, u.namespace, provider.TagRole) {
		uids = append(uids, pod.Name+"/"+string(pod.UID))
	}
	return strings.Join(uids, " ")
}

// upgradedCluster takes the framework, the image and the path of a file to mount.
const upgradedCluster = `
cluster_name: kept
framework: %s
head_node_type: head
available_node_types:
  head:
    resources: {CPU: 0}
    node_config: &pod {image: %q, cpu: 1, memory: 3Gi, requests: {cpu: 10m, memory: 64Mi}}
  old: {min_workers: 1, max_workers: 1, resources: {old: 1}, node_config: *pod}
  new: {max_workers: 1, resources: {new: 1}, node_config: *pod}
file_mounts: {/tmp/mounted: %q}
setup_commands: [tr a-z A-Z < /tmp/mounted > /tmp/prepared]
`

// defineReport defines a task that returns its node's type, and what the setup command made of the mounted file.
const defineReport = `
import os
def report(): return os.environ["PODSCALE_NODE_TYPE"] + ":" + open("/tmp/prepared").read()
`

func TestAnUpgradeKeepsThePodsOfTheLastRelease(t *testing.T) {
	t.Parallel()
	for framework, c := range map[string]struct{ image, job string }{
		"ray": {sandbox.RayImage, joinRay + defineReport + `
say(*ray.get([ray.remote(resources={name: 1})(report).remote() for name in ("old", "new")]))`},
		"dask": {sandbox.DaskImage, defineReport + `
from distributed import Client
with Client("127.0.0.1:8786") as client:
    print(*client.gather([client.submit(report, resources={name: 1}, pure=False) for name in ("old", "new")]))`},
	} {
		t.Run(framework, func(t *testing.T) {
			releasePrograms := sandbox.ReleasePrograms(t)
			u := onNode(t)
			mounted := filepath.Join(t.TempDir(), "mounted")
			must(t, os.WriteFile(mounted, []byte("hello"), 0o644))
			file := u.file(fmt.Sprintf(upgradedCluster, framework, c.image, mounted))

			release := u.withPrograms(releasePrograms)
			oldAutoscaler := release.up(file)
			release.run("wait", "kept")
			oldAutoscaler.interrupt()
			before := u.nodeUIDs()
			equal(t, "the release's nodes", len(strings.Fields(before)), 2)

			u.run("up", file, "--no-autoscale")
			equal(t, "the nodes after up", u.nodeUIDs(), before)
			u.run("up", file, "--no-autoscale", "--restart-head")
			equal(t, "the nodes after up --restart-head", u.nodeUIDs(), before)

			// Launching a worker on demand and draining it again proves that the autoscaler has acted on this cluster.
			u.up(file)
			equal(t, "the job's answer", u.python("kept", c.job), "old:HELLO new:HELLO")
			u.run("scale", "kept", "new=0", "--wait")
			status := u.await("kept", "a settled cluster", func(s autoscaler.Status) bool {
				return s.Autoscaling && s.Settled
			})
			equal(t, "the nodes after autoscaling", u.nodeUIDs(), before)
			equal(t, "the reasons, such as a request for a new head", fmt.Sprint(status.Reasons), "[]")
			equal(t, "the losses", fmt.Sprint(status.Losses), "[]")
			u.downLeavesNothing("kept")
		})
	}
}

// mixPrograms returns a folder with the command from one folder and the plugin from another.
func mixPrograms(t *testing.T, hostFrom, pluginFrom string) string {
	const plugin = "podscale-provider-kubernetes"
	dir := t.TempDir()
	// The command is copied, because it follows a symlink to itself before it looks for the plugin beside it.
	must(t, exec.Command("cp", filepath.Join(hostFrom, "podscale"), dir).Run())
	must(t, os.Symlink(filepath.Join(pluginFrom, plugin), filepath.Join(dir, plugin)))
	return dir
}

const mixedCluster = `
cluster_name: mixed
framework: none
head_node_type: head
available_node_types:
  head:
    node_config: &pod
      image: busybox:1.36
      command: [sh, -c, "hostname | tee /tmp/index.html; httpd -p 8080 -h /tmp; trap exit TERM; sleep infinity & wait"]
  worker: {node_config: *pod}
`

func TestTheHostAndThePluginEachWorkWithTheLastReleases(t *testing.T) {
	t.Parallel()
	release := sandbox.ReleasePrograms(t)
	current := sandbox.Build(t, "./cmd/...")
	for name, bin := range map[string]string{
		"released host":   mixPrograms(t, release, current),
		"released plugin": mixPrograms(t, current, release),
	} {
		t.Run(name, func(t *testing.T) {
			u := onNode(t).withPrograms(bin)
			u.up(u.file(mixedCluster))
			u.run("scale", "mixed", "worker=2", "--wait")
			head := u.await("mixed", "two workers", func(s autoscaler.Status) bool {
				return s.Autoscaling && s.Type("worker").Running == 2
			}).Head.ID
			worker := u.pods(workers)[0]
			equal(t, "exec's output", u.feed("hello", "exec", "mixed", "--node", worker, "--", "cat"), "hello")
			u.forward("mixed", "0:8080").awaitPage(head + "\n")
			equal(t, "the head's log", u.run("logs", "mixed"), head)
			u.run("scale", "mixed", "worker=1", "--wait")
			u.awaitPods(workers, 1)
			u.downLeavesNothing("mixed")
		})
	}
}
