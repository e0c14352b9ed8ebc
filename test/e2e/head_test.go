package e2e

import (
	"slices"
	"strings"
	"testing"

	"github.com/podscale/podscale/autoscaler"
	"github.com/podscale/podscale/autoscaler/jobs"
	"github.com/podscale/podscale/provider"
)

const heads = provider.TagRole + "=head"

func (u *user) workerUIDs() string {
	return u.kubectl("get", "pods", "-l", workers, "-o", "jsonpath={.items[*].metadata.uid}")
}

// awaitHeadAfter waits until a cluster has a ready head that is not a given one.
func (u *user) awaitHeadAfter(cluster, old string) autoscaler.Status {
	u.t.Helper()
	return u.await(cluster, "a new head", func(s autoscaler.Status) bool { return s.Head.Ready && s.Head.ID != old })
}

func TestWorkersActorsAndJobsOutliveAHeadThatKeepsItsStateInRedis(t *testing.T) {
	u := onNode(t)
	file := u.file(rayCluster + tokenAndTLS + `
head_fault_tolerance: {redis: redis}
provider: {companions: {redis: {preset: redis}}}
`)
	u.withJobsRole(file).run("up", "-d", "--autoscaler-image", autoscalerImage, file)
	contains(t, u.run("exec", "r", "--", "sh", "-c", "redis-cli -h $REDIS_HOST ping"), "NOAUTH")
	u.run("run", "--on=r", "-d", "--job=j", "--", "python", "-c", `import ray, time
ray.init(namespace="test")
@ray.remote(resources={"special": 1})
class Counter:
    count = 0
    def add(self, n):
        self.count += n
        return self.count
counter = Counter.options(name="counter", lifetime="detached").remote()
print("counted", ray.get(counter.add.remote(1)))
for _ in range(600):
    if ray.get(counter.add.remote(0)) > 1: break
    time.sleep(1)
else: raise SystemExit(1)`)
	u.awaitOutput("j", "counted 1")
	before, old := u.workerUIDs(), u.pods(heads)[0]

	u.kubectl("delete", "pod", old, "--wait=false")
	status := u.awaitHeadAfter("r", old)
	equal(t, "the heads", len(u.pods(heads)), 1)
	isRecovering := func(reason autoscaler.Reason) bool { return reason.Code == "recovering" }
	u.await("r", "the end of the recovery", func(s autoscaler.Status) bool {
		return !slices.ContainsFunc(s.Reasons, isRecovering)
	})
	equal(t, "the workers", u.workerUIDs(), before)
	equal(t, "the losses", len(status.Losses), 1)
	equal(t, "the loss", status.Losses[0].Code, "deleted")
	counted := u.python("r", joinRay+`
say(ray.get(ray.get_actor("counter").add.remote(1)), ray.get(ray.remote(num_gpus=1)(lambda: "new").remote()))`)
	equal(t, "the counter, and a task on a new worker", counted, "2 new")
	equal(t, "the job's attempts", len(u.checkResult("j", 0, jobs.Exited).Attempts), 1)
	contains(t, u.workerUIDs(), before)

	logs := u.run("exec", "r", "--", "sh", "-c", "cat /tmp/ray/session_latest/logs/*.* 2>/dev/null; true")
	u.checkNoSecretShows(logs, u.run("status", "r", "-o", "json"), u.run("logs", "r", "--node", old),
		u.run("render", file))
	down := u.try("down", "r", "--yes")
	equal(t, "whether down warns: "+down.stderr, down.code != 0 || strings.Contains(down.stderr, "Redis"), false)
	u.awaitOnlyResults()
}
