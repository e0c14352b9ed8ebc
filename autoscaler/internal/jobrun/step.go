// Package jobrun runs a cluster's jobs: it starts each attempt at most once, stores how it has ended with the end of
// its log, and then cleans up. Each job has a runner, which works only from what is stored and what it reads anew.
// So any autoscaler can carry on from any other.
package jobrun

import (
	"context"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/sirupsen/logrus"
	"k8s.io/utils/clock"

	"github.com/podscale/podscale/autoscaler/internal/cost"
	"github.com/podscale/podscale/autoscaler/internal/job"
	"github.com/podscale/podscale/autoscaler/internal/pass"
	"github.com/podscale/podscale/autoscaler/internal/spec"
	"github.com/podscale/podscale/autoscaler/internal/tracker"
	"github.com/podscale/podscale/provider"
)

// Cluster is what a runner knows of its cluster, as of the last pass.
type Cluster struct {
	Spec *spec.Cluster
	Readiness
	// Heads are all heads, in any state. AnsweredAt is when the current one last answered, by this process's clock.
	Heads      []provider.Node
	AnsweredAt time.Time
	Losses     []tracker.Loss
	// Troubles says why workers are missing.
	Troubles []string
	// Cost is nil if the cluster has no prices.
	Cost *cost.Reading
}

// Readiness says whether a job can start.
type Readiness struct {
	// Head is the id of the head, if the cluster has one that is alive.
	Head string
	// HeadToFollow is [tracker.HeadToFollow]. An attempt outlives a head that has kept its state in a store.
	HeadToFollow string
	// NotReady says why the cluster can take no job, and NoMinimum which workers of its minimum are still starting.
	NotReady, NoMinimum string
	// HeadFailure says why the head cannot start, if more time will not help. Failures counts the heads that did not.
	HeadFailure string
	Failures    int
	// HeadQueued says that the head waits in a queue.
	HeadQueued bool
	// These are the tags of the head's gang, if that has a seat for the driver of the cluster's own job.
	Gang, GangSize, GangQueue string
}

// Config is what the runners work with.
type Config struct {
	Provider job.Provider
	Clock    clock.Clock
	Log      logrus.FieldLogger
	// Describe sums up a pass that has come to its end.
	Describe func(*pass.Pass) Cluster
	// HeadLog returns what has been kept of a lost head's output, and whether that has been looked at yet.
	HeadLog func(ctx context.Context, id string) (string, bool)
}

// Step gives each job in the record a runner, and keeps the runners up to date.
type Step struct {
	config  Config
	cluster atomic.Pointer[Cluster]
	// wakes has the channel of each runner, by its job's ID. It is nil for a runner that has finished its work.
	wakes map[string]chan struct{}
}

// NewStep returns the step.
func NewStep(config Config) *Step { return &Step{config: config, wakes: map[string]chan struct{}{}} }

// Run implements [pass.Step].
func (s *Step) Run(p *pass.Pass) {
	jobs := p.Record.Notes.Jobs
	maps.DeleteFunc(s.wakes, func(id string, wake chan struct{}) bool { return wake == nil && jobs[id] == "" })
	if len(jobs)+len(s.wakes) == 0 {
		return
	}
	cluster := s.config.Describe(p)
	if before := s.cluster.Swap(&cluster); before != nil && before.Readiness != cluster.Readiness {
		for _, wake := range s.wakes {
			signal(wake)
		}
	}
	for _, id := range slices.Sorted(maps.Keys(jobs)) {
		if _, known := s.wakes[id]; !known {
			s.start(p, provider.JobRef{Name: jobs[id], ID: id})
		}
	}
}

func (s *Step) start(p *pass.Pass, ref provider.JobRef) {
	wake := make(chan struct{}, 1)
	s.wakes[ref.ID] = wake
	p.Start(pass.Task{Run: func(ctx context.Context, send func(pass.Result)) {
		announce := func(notice provider.Notice) { send(func(p *pass.Pass) { p.Announce(notice) }) }
		r := &runner{Config: s.config, ref: ref, cluster: s.cluster.Load, wake: wake, announce: announce}
		finished := r.run(ctx)
		send(func(*pass.Pass) {
			s.wakes[ref.ID] = nil
			if !finished { // The term has ended, and the next one starts another runner.
				delete(s.wakes, ref.ID)
			}
		})
	}})
}

func signal(wake chan struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}
