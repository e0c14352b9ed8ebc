// Package actuate carries out a plan: it launches, drains and terminates nodes, and keeps launches to their rate.
package actuate

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"strings"
	"time"

	"k8s.io/utils/clock"

	"github.com/podscale/podscale/autoscaler/internal/pass"
	"github.com/podscale/podscale/autoscaler/internal/plan"
	"github.com/podscale/podscale/autoscaler/internal/spec"
	"github.com/podscale/podscale/autoscaler/internal/tracker"
	"github.com/podscale/podscale/provider"
)

// Launcher is the step that launches the workers of the plan. It keeps each launch until the outcome is known.
type Launcher struct {
	provider provider.NodeProvider
	clock    clock.Clock
	backoffs tracker.Backoffs
	pacer    pacer
	// inFlight holds the launches by the id of their request.
	inFlight map[string]*launch
}

// launch is a create request whose outcome is not known yet.
type launch struct {
	request provider.CreateRequest
	began   time.Time
	// total is how many nodes its type will have once it is done.
	total int
}

// NewLauncher returns the step, with no launch in flight.
func NewLauncher(p provider.NodeProvider, clock clock.Clock, backoffs tracker.Backoffs) *Launcher {
	return &Launcher{provider: p, clock: clock, backoffs: backoffs, inFlight: map[string]*launch{}}
}

// Run implements [pass.Step].
func (l *Launcher) Run(p *pass.Pass) {
	for _, t := range p.Spec.Types {
		if workers := p.Plan.Launches[t.Name]; workers > 0 {
			l.launchWorkers(p, t, workers)
		}
	}
	p.WorkLeft = p.WorkLeft || p.Plan.Paced
	p.LaunchesInFlight = len(l.inFlight)
}

// Launch starts one create request for some workers of a type, or for the head.
func (l *Launcher) Launch(p *pass.Pass, t *spec.NodeType, workers int) {
	var tags map[string]string
	if t.Template.Role == provider.Head && p.Gang.HeadTags != nil {
		tags = maps.Clone(p.Gang.HeadTags)
		tags[provider.TagGang] = strings.ToLower(rand.Text()[:16])
	}
	l.launchTagged(p, t, workers, tags)
}

func (l *Launcher) launchTagged(p *pass.Pass, t *spec.NodeType, workers int, more map[string]string) {
	tags := map[string]string{spec.TagRevision: t.Revision}
	maps.Copy(tags, more)
	message := "launching the head"
	if t.Template.Role == provider.Worker {
		message = fmt.Sprintf("launching %d of type %s", workers, t.Name)
		if p.HeadToJoin != "" {
			tags[spec.TagHead] = p.HeadToJoin
		}
	}
	request := p.Spec.CreateRequest(t, workers, tags)
	if t.Template.Role == provider.Head {
		spec.UseStore(&request, p.Spec.Store(p.Record))
	}
	before := max(aliveCount(p.Nodes, t.Name), l.expectedCount(t.Name))
	started := &launch{request: request, began: p.Now, total: before + request.Count}
	l.inFlight[request.ID] = started
	l.pacer.markOwn(request.ID)
	p.Start(l.createTask(started))
	p.Announce(provider.Notice{Reason: "Launching", Message: message})
}

// Resume repeats the requests that were cut off when the controller last stopped leading, as when the plugin died.
func (l *Launcher) Resume(p *pass.Pass) {
	for _, unfinished := range l.inFlight {
		p.Start(l.createTask(unfinished))
	}
}

// Abandon forgets those requests instead. After a long break, a repeat could make nodes that are no longer wanted.
func (l *Launcher) Abandon() { clear(l.inFlight) }

func (l *Launcher) createTask(started *launch) pass.Task {
	limit := pass.WriteLimit(started.request.Count)
	return pass.Task{What: "a launch", Limit: limit, Run: func(ctx context.Context, send func(pass.Result)) {
		nodes, err := createWithRetry(ctx, l.provider, l.clock, started.request)
		if ctx.Err() != nil {
			return // The launch stays in flight, for Resume to repeat.
		}
		send(func(p *pass.Pass) { l.finish(p, started, len(nodes), err) })
	}}
}

func (l *Launcher) finish(p *pass.Pass, done *launch, created int, err error) {
	delete(l.inFlight, done.request.ID)
	l.pacer.record(created, p.Now)
	p.NodesChanged = true
	if err == nil {
		return
	}
	// Nodes that may exist must be counted before more are launched.
	p.CatchUp = p.CatchUp || errors.Is(err, provider.ErrIndeterminate)
	reason := plan.Reason{Type: done.request.Template.Type, Code: plan.LaunchFailed, Message: err.Error()}
	if errors.Is(err, provider.ErrNoCapacity) {
		reason.Code = plan.Quota
	}
	l.backoffs.RecordLaunchFailure(p, reason, done.began)
}

// IsLaunching reports whether the request that made a node is still in flight.
func (l *Launcher) IsLaunching(node provider.Node) bool {
	return l.inFlight[node.Tags[provider.TagRequest]] != nil
}

// IsLaunchingHead reports whether a request for a head is in flight.
func (l *Launcher) IsLaunchingHead() bool {
	for _, launch := range l.inFlight {
		if launch.request.Template.Role == provider.Head {
			return true
		}
	}
	return false
}

// expectedCount is how many nodes a type will have when its launches are done, or 0 if it has none in flight.
func (l *Launcher) expectedCount(nodeType string) int {
	count := 0
	for _, launch := range l.inFlight {
		if launch.request.Template.Type == nodeType {
			count = max(count, launch.total)
		}
	}
	return count
}

func aliveCount(nodes []provider.Node, nodeType string) int {
	count := 0
	for _, node := range nodes {
		if node.Alive() && node.Type() == nodeType {
			count++
		}
	}
	return count
}
