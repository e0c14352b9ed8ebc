package controller

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/podscale/podscale/autoscaler/internal/framework"
	"github.com/podscale/podscale/autoscaler/internal/pass/passtest"
	"github.com/podscale/podscale/autoscaler/internal/plan"
	"github.com/podscale/podscale/autoscaler/internal/record"
	"github.com/podscale/podscale/autoscaler/internal/report"
	"github.com/podscale/podscale/autoscaler/internal/spec"
	"github.com/podscale/podscale/provider"
)

// useFramework changes the cluster's file to one with a framework.
func (f *fixture) useFramework() {
	f.update(func(r *record.Record) { r.File = "idle_timeout_minutes: 0\n" + passtest.WithFramework })
}

func (f *fixture) nodes(role provider.Role) []provider.Node {
	filter := provider.Filter{Tags: map[string]string{provider.TagRole: string(role)}}
	nodes, err := f.backend.List(f.t.Context(), filter)
	must(f.t, err)
	return nodes
}

// answer has the head report some waiting tasks and some idle members, and lets the controller act on that.
func (f *fixture) answer(tasks int, members ...provider.Node) {
	snapshot := framework.Snapshot{Demand: plan.Demand{Known: true}}
	snapshot.Demand.Waiting = []plan.Request{{Resources: plan.Resources{"CPU": 1}, Count: tasks}}
	for _, node := range members {
		snapshot.Processes = append(snapshot.Processes, framework.Process{Node: node.ID, Handle: node.ID})
	}
	f.ray.Lock()
	f.ray.Snapshot = snapshot
	f.ray.Unlock()
	time.Sleep(3 * time.Second)
	synctest.Wait()
}

func TestEveryStepTakesPartInAWorkersLife(t *testing.T) {
	withCluster(t, func(t *testing.T, f *fixture) {
		f.useFramework()
		stop := f.start()
		f.answer(1)
		head, worker := f.nodes(provider.Head)[0], f.nodes(provider.Worker)[0]
		passtest.Equal(t, "the worker's head", worker.Tags[spec.TagHead], head.ID)

		preempted := provider.Node{ID: "preempted", State: provider.Terminating, Tags: worker.Tags}
		preempted.Fault = &provider.Fault{Kind: provider.Preempted}
		f.backend.others.Store(&[]provider.Node{preempted})
		f.answer(0, worker)
		passtest.Equal(t, "workers once idle", len(f.nodes(provider.Worker)), 0)
		f.answer(0, preempted)
		_ = stop()

		passtest.Equal(t, "drained", f.ray.Drained, []string{worker.ID})
		passtest.Equal(t, "evacuated", f.ray.Evacuated, []string{"preempted"})
		passtest.Equal(t, "the framework got reports", len(f.ray.Reports) > 0, true)
		stored, _, err := report.Read(t.Context(), f.backend)
		must(t, err)
		passtest.Equal(t, "losses", len(stored.Losses), 1)
	})
}

func TestWithAnOperatorNoHeadIsLaunchedOrWaitedFor(t *testing.T) {
	withCluster(t, func(t *testing.T, f *fixture) {
		f.backend.object = provider.ObjectRef{Kind: "RayCluster", Name: "c"}
		f.useFramework()
		f.start()
		f.request(2)
		passtest.Equal(t, "workers", f.workersAfter(time.Second), 2)
		passtest.Equal(t, "heads", len(f.nodes(provider.Head)), 0)
	})
}

func TestALaunchInFlightIsNotAskedForTwiceAndIsRepeatedInTheNextTerm(t *testing.T) {
	withCluster(t, func(t *testing.T, f *fixture) {
		f.start()
		before := f.backend.creates.Load()
		f.backend.stalled.Store(true)
		f.request(2)
		f.update(func(r *record.Record) { r.AutoscalerImage = "any change starts a pass" })
		passtest.Equal(t, "creates", f.backend.creates.Load()-before, 1)
		f.backend.stalled.Store(false)
		f.backend.loseLock <- struct{}{}
		passtest.Equal(t, "workers in the next term", f.workersAfter(time.Second), 2)
	})
}
