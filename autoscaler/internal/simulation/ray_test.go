package simulation

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/podscale/podscale/autoscaler/internal/framework"
	"github.com/podscale/podscale/autoscaler/internal/plan"
	"github.com/podscale/podscale/autoscaler/internal/spec"
	"github.com/podscale/podscale/config"
	"github.com/podscale/podscale/provider"
)

var errNoHead = errors.New("the head does not answer")

// ray is the model of the framework on a cluster's pods. Each worker runs one task at a time.
// Its methods are called under the world's mutex.
type ray struct {
	cluster *cluster
	workers []*worker
	// verdicts says, for a head and a worker, whether the worker or a bar came first.
	verdicts map[[2]string]framework.Verdict
	// waiting counts the tasks that have no worker yet, and finished those that have run.
	waiting, finished int
	// drivers has every driver that has ever started.
	drivers []*use
}

// worker is a pod that has joined a head.
type worker struct {
	pod, head *pod
	idleSince time.Time
	// busy says that it runs a task, and left that it takes no more.
	busy, left bool
}

func (r *ray) liveHead(id string) *pod {
	if head, _ := r.cluster.find(id); head != nil && head.State == provider.Running {
		return head
	}
	return nil
}

// podStarted has a worker ask to join its head after a while, even if it is being deleted by then.
func (r *ray) podStarted(p *pod) {
	d := r.cluster.dice(p.ID, "join")
	r.cluster.after(d.between(0, 2*time.Second), func() {
		head, _ := r.cluster.find(p.Tags[spec.TagHead])
		switch {
		case head == nil || !head.Alive() || !p.runs():
		case head.State == provider.Pending:
			r.podStarted(p)
		case r.decide(head.ID, p.ID, framework.Joining) == framework.Joining:
			r.cluster.after(d.between(0, time.Second), func() { r.join(p, head) })
		default:
			r.cluster.crashPod(p) // A worker that is barred exits.
		}
	})
}

// decide returns the first verdict that was asked for.
func (r *ray) decide(head, worker string, wanted framework.Verdict) framework.Verdict {
	key := [2]string{head, worker}
	r.verdicts[key] = cmp.Or(r.verdicts[key], wanted)
	return r.verdicts[key]
}

func (r *ray) join(p, head *pod) {
	if p.runs() && head.State == provider.Running {
		r.cluster.note("%s joins", p.ID)
		r.workers = append(r.workers, &worker{pod: p, head: head, idleSince: time.Now()})
		r.schedule()
	}
}

// podChanged ends the workers whose pod or head has ended.
func (r *ray) podChanged(p *pod) {
	for _, driver := range r.drivers {
		if driver.head == p && p.State != provider.Running && driver.ended.IsZero() {
			driver.ended = time.Now()
		}
	}
	r.workers = slices.DeleteFunc(r.workers, func(w *worker) bool {
		return w.pod == p && !p.runs() || w.head == p && p.State != provider.Running
	})
}

func (r *ray) submit(tasks int) {
	r.waiting = min(r.waiting+tasks, 10)
	r.schedule()
}

func (r *ray) schedule() {
	for _, w := range r.workers {
		if r.waiting == 0 || w.busy || w.left {
			continue
		}
		r.waiting--
		w.busy = true
		r.cluster.checker.taskStarted(w.pod)
		r.cluster.after(r.cluster.dice(w.pod.ID, "task").between(0, 6*time.Second), func() {
			r.finished++
			w.busy = false
			w.idleSince = time.Now()
			r.schedule()
		})
	}
}

// holdsWork reports whether a pod runs a task, or is the head of one that does.
func (r *ray) holdsWork(p *pod) bool {
	return slices.ContainsFunc(r.workers, func(w *worker) bool { return w.busy && (w.pod == p || w.head == p) })
}

// rayFramework is how a process reaches the model.
type rayFramework struct{ *client }

func (rayFramework) Start(_ *config.Cluster, t config.NodeType, shape provider.Shape) framework.Start {
	start := framework.Start{Resources: framework.Resources(t, shape)}
	start.MarkWithdrawable()
	return start
}

func (f rayFramework) Connect(_ provider.Provider, head provider.Node) framework.Session {
	return session{client: f.client, head: head.ID}
}

type session struct {
	client *client
	head   string
}

// ask makes a request to the head, which meets the same faults as one to the API server.
func ask[T any](ctx context.Context, s session, what string, answer func(*ray) T) (T, error) {
	return callFor(ctx, s.client, request{what: what}, func() (none T, _ error) {
		r := s.client.cluster.ray
		if r.liveHead(s.head) == nil {
			return none, errNoHead
		}
		return answer(r), nil
	})
}

func (s session) Observe(ctx context.Context) (framework.Snapshot, error) {
	oneCPU := plan.Resources{"CPU": 1}
	return ask(ctx, s, "Observe", func(r *ray) framework.Snapshot {
		snapshot := framework.Snapshot{Demand: plan.Demand{Known: true}}
		if r.waiting > 0 {
			snapshot.Demand.Waiting = []plan.Request{{Resources: oneCPU, Count: r.waiting}}
		}
		snapshot.Processes = []framework.Process{{Handle: s.head, Node: s.head}}
		for _, w := range r.workers {
			member := plan.Member{Total: oneCPU, Busy: w.busy, Dead: w.left}
			if !w.busy {
				member.Available = oneCPU
				member.IdleFor = time.Since(w.idleSince)
			}
			if w.head.ID == s.head {
				process := framework.Process{Member: member, Handle: w.pod.ID, Node: w.pod.ID}
				snapshot.Processes = append(snapshot.Processes, process)
			}
		}
		return snapshot
	})
}

func (s session) Drain(ctx context.Context, handles []string) (map[string]string, error) {
	return ask(ctx, s, "Drain", func(r *ray) map[string]string {
		refusals := map[string]string{}
		for _, w := range r.workers {
			switch {
			case !slices.Contains(handles, w.pod.ID):
			case w.busy:
				refusals[w.pod.ID] = "it runs a task"
			case !w.left:
				w.left = true
				r.cluster.after(r.cluster.dice(w.pod.ID, "exit").between(0, 5*time.Second), func() {
					if w.pod.runs() {
						r.cluster.crashPod(w.pod) // A worker that is drained exits.
					}
				})
			}
		}
		return refusals
	})
}

func (s session) Withdraw(ctx context.Context, nodes []provider.Node) (map[string]framework.Verdict, error) {
	return ask(ctx, s, "Withdraw", func(r *ray) map[string]framework.Verdict {
		verdicts := map[string]framework.Verdict{}
		for _, node := range nodes {
			verdicts[node.ID] = r.decide(s.head, node.ID, framework.Barred)
		}
		return verdicts
	})
}

func (session) Evacuate(context.Context, []string, time.Time) error { return nil }
func (session) Report(context.Context, framework.Report) error      { return nil }
func (session) Close()                                              {}
