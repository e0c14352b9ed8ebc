package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/podscale/podscale/autoscaler"
	"github.com/podscale/podscale/autoscaler/jobs"
	"github.com/podscale/podscale/test/sandbox"
)

const pricedCluster = `
cluster_name: c
framework: none
idle_timeout_minutes: 0.01
prices: {cpu: 250}
max_price_per_hour: 10000
available_node_types:
  small: {node_config: {image: x, cpu: 4, requests: {cpu: 1m}}}
  large: {price: 3000, node_config: {image: x, cpu: 16, requests: {cpu: 1m}}}
`

func (u *user) awaitPrice(cluster string, perHour float64) autoscaler.Cost {
	u.t.Helper()
	return *u.await(cluster, fmt.Sprint("a price of ", perHour), func(s autoscaler.Status) bool {
		return s.Settled && s.Cost != nil && s.Cost.PerHour == perHour
	}).Cost
}

func TestARequestGetsThePodsThatPlanShowsAndTheirCostAddsUp(t *testing.T) {
	u := onControlPlane(t)
	file := u.file(pricedCluster)
	plan := decode[autoscaler.Plan](t, u.run("plan", file, "--cpus=36", "-o", "json"))
	equal(t, "the plan's price", *plan.PricePerHour, 7000)
	contains(t, u.run("plan", file, "--cpus=99", "--bundle=GPU=1"), "max_price_per_hour of 10000.00", "fits no type")

	u.run("up", "--no-autoscale", file)
	u.run("request", "c", "--cpus=36", "--wait")
	for _, planned := range plan.Types {
		equal(t, "the pods of "+planned.Name, len(u.pods(ofType(planned.Name))), planned.Nodes)
	}
	pods := u.pods("")
	before := u.awaitPrice("c", 7000)
	contains(t, u.run("status", "c"), "cost: 7000.00 an hour; an estimated")
	contains(t, u.run("list"), "EST-COST", "7000.00")
	contains(t, u.try("scale", "c", "large=4").stderr, "would cost 12000.00 an hour, above the max_price_per_hour")

	// Another leader, with another price, keeps the pods and the cost so far.
	up := u.start("up", u.file(strings.Replace(pricedCluster, "3000", "3100", 1)), "--metrics-address=0")
	up.await("take it down")
	after := u.awaitPrice("c", 7200)
	must(t, unless(before.Total > 0 && after.Total > before.Total, "the cost went from %v to %v", before, after))
	equal(t, "whether the pods have stayed", slices.Equal(u.pods(""), pods), true)

	u.run("request", "c", "--cpus=99")
	u.awaitWords("c", "would pass the max_price_per_hour")
	u.awaitPrice("c", 9200)
	u.run("request", "c", "--cpus=16")
	u.awaitPrice("c", 3100)
	u.run("request", "c", "--cpus=1")
	u.awaitPrice("c", 1000)
	u.awaitPods(ofType("large"), 0)

	// A cap that is lowered also lowers the size from an earlier scale call, so a wait ends.
	u.run("scale", "c", "small=5", "--wait")
	u.run("up", "--no-autoscale", u.file(strings.Replace(pricedCluster, "10000", "2500", 1)))
	u.run("wait", "c")
	u.awaitPrice("c", 2000)
}

func TestASpareWorkerTakesATaskAndIsReplacedAndTheJobHasItsCost(t *testing.T) {
	u := onNode(t)
	file := u.file(`{cluster_name: s, framework: dask, autoscaler_image: "` + autoscalerImage + `",
  head_node_type: head, available_node_types: {
    head: {price: 100, node_config: &pod {image: "daskdev/dask:2026.8.0", cpu: 1, requests: {cpu: 10m}}},
    w: {price: 1000, spare_workers: 1, node_config: *pod}}}`)
	u.run("up", "-d", file)
	u.await("s", "an idle spare", func(s autoscaler.Status) bool { return s.Type("w").Idle == 1 })
	spare := u.awaitPods(ofType("w"), 1)[0]
	const script = `import distributed, os, time
def work():
    while not os.path.exists("/tmp/done"): time.sleep(0.1)
    return distributed.get_worker().name
print(distributed.Client().submit(work).result())`
	u.run("run", "--on", "s", "-d", "--job=j", "--", "python", "-c", script)
	u.await("s", "the next spare", func(s autoscaler.Status) bool {
		return s.Type("w").Running == 2 && s.Type("w").Idle == 1
	})
	u.run("exec", "s", "--node", spare, "--", "touch", "/tmp/done")
	job := u.checkResult("j", 0, jobs.Exited, "cost: an estimated", "for the whole cluster")
	contains(t, u.run("jobs", "logs", "j"), spare)
	whole := u.awaitPrice("s", 2100)
	must(t, unless(job.Cost.Idle > 0 && job.Cost.Idle < job.Cost.Total && job.Cost.Total < whole.Total,
		"the job has cost %+v, and its cluster %+v", job.Cost, whole))
}

func TestMistakesInPricesAreNamed(t *testing.T) {
	u := &user{t: t, namespace: "ml", bin: sandbox.Build(t, "./cmd/...")}
	for _, c := range []struct {
		top, head, worker, want string
		code                    int
	}{
		{worker: "price: -1", want: "w.price: must be at least 0", code: 2},
		{worker: "price: $3", want: "w.price: ", code: 2},
		{worker: "price: 1e300", want: "w.price: is past the limit", code: 2},
		{worker: "spare_workers: 3", want: "w.spare_workers: 3 is above this type's max_workers of 2", code: 2},
		{head: "spare_workers: 1", want: "h.spare_workers: is for workers", code: 2},
		{top: "prices: {}", want: "prices: needs at least one", code: 2},
		{top: "prices: {memory: 1}", want: "prices.memory: unknown key", code: 2},
		{top: "max_price_per_hour: 0", want: "must be above 0", code: 2},
		{top: "max_price_per_hour: 5", want: "w: max_price_per_hour cannot limit this type", code: 2},
		{top: "max_price_per_hour: 5", head: "price: 2", worker: "price: 2, min_workers: 2", want: "6.00", code: 2},
		{top: "prices: {cpu: 1}", worker: "resources: {GPU: 1}", want: "w: the cluster's price leaves this type out"},
		{worker: "price: 1", want: "h: the cluster's price leaves this type out"},
	} {
		r := u.try("validate", u.file(fmt.Sprintf(`cluster_name: c
head_node_type: h
available_node_types:
  h: {node_config: {image: x, cpu: 1}, %s}
  w: {node_config: {image: x, cpu: 1}, %s}
%s`, c.head, c.worker, c.top)))
		if r.code != c.code || !strings.Contains(r.stderr, c.want) {
			t.Errorf("%+v: got %v", c, r)
		}
	}
}
