package e2e

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/podscale/podscale/test/sandbox"
)

// pausedCluster takes a minimum of workers and an image.
const pausedCluster = `
cluster_name: c
framework: none
available_node_types:
  worker: {min_workers: %d, max_workers: 6, node_config: {image: %q}}
`

// startLeader starts an autoscaler of cluster c, and returns when it leads.
func (u *user) startLeader() (*process, string) {
	p := u.start("autoscale", "c", "--metrics-address=0")
	p.await("metrics are at")
	return p, u.awaitHolder("")
}

// awaitHolder waits until someone holds the lock of cluster c, other than some earlier holder.
func (u *user) awaitHolder(earlier string) (holder string) {
	u.t.Helper()
	sandbox.Eventually(u.t, func() error {
		holder = u.kubectl("get", "lease", "podscale-c-lock", "-o", "jsonpath={.spec.holderIdentity}")
		return unless(holder != "" && holder != earlier, "the holder is %q", holder)
	})
	return holder
}

func (u *user) pause(p *process, host, plugin bool) (resume func()) {
	resume = sandbox.Pause(p.Process.Pid, host, plugin)
	u.t.Cleanup(resume)
	return resume
}

func (p *process) awaitHealth(want int) {
	p.t.Helper()
	url := regexp.MustCompile(`http://127\.0\.0\.1:\d+`).FindString(p.String()) + "/healthz"
	sandbox.Eventually(p.t, func() error {
		response, err := http.Get(url)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		return unless(response.StatusCode == want, "/healthz answers %d", response.StatusCode)
	})
}

func TestALeaderThatWakesAfterItsLeaseDoesNotActOnWhatWaitedForIt(t *testing.T) {
	u := onControlPlane(t)
	u.run("up", "--no-autoscale", u.file(fmt.Sprintf(pausedCluster, 0, "busybox")))
	first, holder := u.startLeader()
	u.start("autoscale", "c", "--metrics-address=off").await("standing by")
	resume := u.pause(first, true, true)
	u.awaitHolder(holder)
	u.run("scale", "c", "worker=6", "--wait")
	before := u.nodeUIDs()
	resume()
	first.await("lost the cluster's lock")
	first.awaitHealth(http.StatusOK)
	equal(t, "it has decided something", regexp.MustCompile(`launching|removing`).MatchString(first.String()), false)
	equal(t, "the nodes", u.nodeUIDs(), before)
}

func TestALeaderThatWakesAfterDownAndUpLeavesTheNewClusterAlone(t *testing.T) {
	u := onControlPlane(t)
	u.run("up", "--no-autoscale", u.file(fmt.Sprintf(pausedCluster, 4, "old")))
	first, _ := u.startLeader()
	resume := u.pause(first, true, false)
	u.run("down", "c", "--yes")
	u.run("up", "--no-autoscale", u.file(fmt.Sprintf(pausedCluster, 1, "new")))
	resume()
	must(t, first.wait())
	contains(t, first.String(), "cluster c was taken down")
	images := u.kubectl("get", "pods", "-o", "jsonpath={.items[*].spec.containers[0].image}")
	equal(t, "the images", strings.TrimSpace(images), "new")
}

func TestAnAutoscalerWhosePluginIsFrozenGivesWayFailsItsHealthCheckAndRecovers(t *testing.T) {
	u := onControlPlane(t)
	u.run("up", "--no-autoscale", u.file(fmt.Sprintf(pausedCluster, 0, "busybox")))
	first, holder := u.startLeader()
	first.awaitHealth(http.StatusOK)
	u.start("autoscale", "c", "--metrics-address=off").await("standing by")
	u.pause(first, false, true)
	first.awaitHealth(http.StatusServiceUnavailable)
	u.awaitHolder(holder)
	u.run("scale", "c", "worker=2", "--wait")
	first.await("the provider plugin stopped; starting it again")
	first.awaitHealth(http.StatusOK)
}
