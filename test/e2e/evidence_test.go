package e2e

import (
	"strings"
	"testing"

	"github.com/podscale/podscale/autoscaler"
	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/test/sandbox"
)

// smallDask has no nanny, so that the container dies with its process under either version of cgroups.
const smallDask = `
cluster_name: d
framework: dask
head_node_type: scheduler
available_node_types:
  scheduler: {node_config: {image: "daskdev/dask:2026.8.0", cpu: 1, memory: 1Gi, requests: {cpu: 10m}}}
  w:
    max_workers: 1
    start_flags: [--no-nanny]
    node_config: {image: "daskdev/dask:2026.8.0", cpu: 1, memory: 300Mi, requests: {cpu: 10m}}
`

const fillMemory = `
from distributed import Client, KilledWorker
def fill():
    print("\x1b[31mfilling", "memory\x1b[0m", flush=True)
    return len(b"x" * (1 << 30))
client = Client("127.0.0.1:8786")
client.run_on_scheduler(lambda dask_scheduler: setattr(dask_scheduler, "allowed_failures", 0))
try:
    client.submit(fill).result()
except KilledWorker:
    pass
`

func TestAFailedHeadAndAWorkerThatRanOutOfMemoryLeaveTheirLogs(t *testing.T) {
	u := onNode(t)
	detach := []string{"up", "-d", "--autoscaler-image", autoscalerImage}
	failed := u.try(append(detach, u.file(smallDask+`setup_commands: ["printf 'no %s\\n' licence; exit 7"]`))...)
	equal(t, "the exit code of up", failed.code, 1)
	contains(t, failed.stderr, "| no licence\n", "cause: setup command 1 failed with code 7: no licence")
	contains(t, u.run("logs", "d", "--lost"), "exit code: 7", "\nno licence")

	u.run(append(detach, u.file(smallDask))...)
	u.python("d", fillMemory)
	var id string
	u.await("d", "the loss", func(s autoscaler.Status) bool {
		for _, loss := range s.Losses {
			if loss.Code == "oom" {
				id = loss.Node
			}
		}
		return id != ""
	})
	u.kubectl("wait", "--for=delete", "pod/"+id, "--timeout=2m")
	contains(t, u.run("logs", "d", "--node", id), "OOMKilled", "exit code: 137", "\nfilling memory")
	contains(t, u.run("status", "d"), "OOMKilled", "| filling memory", "podscale logs d -n "+u.namespace+" --node "+id)

	open := u.kubectl("get", "configmaps,events", "-o", "yaml") + u.kubectl("logs", "deployment/podscale-d-autoscaler")
	for _, words := range []string{"no licence", "filling memory", "failed with code 7"} {
		equal(t, words+" is outside the Secret", strings.Contains(open, words), false)
	}

	u.kubectl("scale", "deployment/podscale-d-autoscaler", "--replicas=0")
	u.awaitWords("d", "the autoscaler inside the cluster is down")
	u.downLeavesNothing("d")
}

func TestStatusSaysFirstThatTheAutoscalerHasDied(t *testing.T) {
	u := onControlPlane(t)
	leader := u.up(example("pods/cluster.yaml"))
	name := decode[[]provider.ClusterInfo](t, u.run("list", "-o", "json"))[0].Name
	u.run("scale", name, "worker=1", "--wait")
	watch := u.start("status", name, "--watch")
	watch.await("autoscaled by")

	must(t, leader.Process.Kill()) // The Lease still names it.
	u.kubectl("delete", "pods", "-l", workers, "--force")
	watch.await("---\n" + name + " (none): no autoscaler is running")
	lines := strings.Split(u.run("status", name), "\n")
	contains(t, lines[0], "no autoscaler is running")
	contains(t, lines[1], "were read from the cluster", "were last recorded")
	equal(t, "the third line", lines[2], "start one: podscale autoscale "+name+" -n "+u.namespace)
	status := decode[autoscaler.Status](t, u.run("status", name, "-o", "json"))
	equal(t, "running workers", status.Type("worker").Running, 0)
	contains(t, u.run("list"), "none")
}

func TestWithTheLastReleasesPluginLogsSaysWhyNothingWasKept(t *testing.T) {
	u := onControlPlane(t)
	u = u.withPrograms(mixPrograms(t, u.bin, sandbox.ReleasePrograms(t)))
	file := example("pods/cluster.yaml")
	u.run("up", file, "--no-autoscale")
	u.run("scale", file, "worker=1", "--wait")
	id := u.pods(workers)[0]
	u.box.SetStatus(t, u.namespace, id, `{"phase": "Failed", "reason": "Evicted", "message": "low on disk"}`)
	u.run("scale", file, "worker=0", "--wait")
	u.awaitPods(workers, 0)
	contains(t, u.try("logs", file, "--node", id).stderr, "low on disk; its log was not kept", "too old")
}
