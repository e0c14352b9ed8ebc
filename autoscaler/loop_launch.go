package autoscaler

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/podscale/podscale/autoscaler/internal/plan"
	"github.com/podscale/podscale/internal/pause"
	"github.com/podscale/podscale/provider"
)

const (
	// createAttempts bounds the repeats of a request whose outcome is unknown. After them, the list has the last word.
	createAttempts = 3
	// shortGap is a break in leading during which nobody else can have taken the lock.
	shortGap = 5 * time.Second
)

// launch is a create request whose outcome is not known yet.
type launch struct {
	request provider.CreateRequest
	began   time.Time
	// total is the number of its type's nodes that there will be with it.
	total int
}

func (l *loop) launch(t *nodeType, workers int, now time.Time) {
	tags := map[string]string{tagRevision: t.revision}
	message := "launching the head"
	if t.template.Role == provider.Worker {
		message = fmt.Sprintf("launching %d of type %s", workers, t.Name)
		if head := currentHead(l.nodes); head != nil && l.definition.framework != nil && !l.definition.operated() {
			tags[tagHead] = head.ID
		}
	}
	started := &launch{request: l.definition.createRequest(t, workers*t.Hosts, tags), began: now}
	started.total = max(l.living(t.Name), l.awaited(t.Name)) + started.request.Count
	l.launches[started.request.ID] = started
	l.pacer.own(started.request.ID)
	l.create(started)
	l.announce(provider.Notice{Reason: "Launching", Message: message})
}

func (l *loop) living(nodeType string) (n int) {
	for _, node := range l.nodes {
		if node.Alive() && node.Type() == nodeType {
			n++
		}
	}
	return n
}

// awaited is how many nodes a type will have when its launches are done, or 0 if it has none under way.
func (l *loop) awaited(nodeType string) (n int) {
	for _, launch := range l.launches {
		if launch.request.Template.Type == nodeType {
			n = max(n, launch.total)
		}
	}
	return n
}

func (l *loop) create(started *launch) {
	term := l.term
	l.work.Go(func() {
		nodes, err := createSurely(term, l.provider, started.request)
		if term.Err() != nil {
			return // the next term settles it by its id
		}
		l.post(func() {
			delete(l.launches, started.request.ID)
			l.nodesStale.Store(true)
			l.pacer.spend(len(nodes), time.Now())
			if err != nil {
				code := plan.LaunchFailed
				if errors.Is(err, provider.ErrNoCapacity) {
					code = plan.Quota
				}
				l.setBack(plan.Reason{Type: started.request.Template.Type, Code: code, Message: err.Error()}, started.began)
			}
		})
	})
}

// createSurely repeats a request, by its id, while its outcome is unknown.
func createSurely(ctx context.Context, p provider.NodeProvider, request provider.CreateRequest) ([]provider.Node, error) {
	for attempt := 1; ; attempt++ {
		nodes, err := p.Create(ctx, request)
		if attempt > 1 && errors.Is(err, provider.ErrUnavailable) && !errors.Is(err, provider.ErrIndeterminate) {
			err = provider.Errorf(provider.ErrIndeterminate, "some nodes with the tag %s=%s may exist: %w", provider.TagRequest, request.ID, err)
		}
		if !errors.Is(err, provider.ErrIndeterminate) || attempt == createAttempts || !pause.For(ctx, retryPause) {
			return nodes, err
		}
	}
}

// resumeLaunches settles the creates that the end of the last term cut off, as when the plugin died.
// After a longer break someone else may have acted, and a repeat could bring back what they removed.
func (l *loop) resumeLaunches() {
	if time.Since(l.termEnded) > shortGap {
		clear(l.launches)
	}
	for _, unsettled := range l.launches {
		l.create(unsettled)
	}
}

// promised returns stand-ins for the nodes of creates under way that are not listed yet.
func (l *loop) promised(now time.Time) []plan.Node {
	if len(l.launches) == 0 {
		return nil
	}
	listed, slicesSeen := map[string]int{}, map[string]bool{}
	for _, node := range l.nodes {
		if slice := node.Tags[provider.TagSlice]; slice == "" || !slicesSeen[slice] {
			listed[node.Tags[provider.TagRequest]]++
			slicesSeen[slice] = true
		}
	}
	var nodes []plan.Node
	for _, id := range slices.Sorted(maps.Keys(l.launches)) {
		request := l.launches[id].request
		hosts := max(request.Template.Hosts, 1)
		first := listed[id] * hosts
		if l.definition.operated() { // its nodes are listed before they are tagged, so only their number tells
			first = max(0, request.Count-(l.launches[id].total-l.living(request.Template.Type)))
		}
		for i := first; i < request.Count; i++ {
			nodes = append(nodes, plan.Node{
				ID: fmt.Sprint(id, i), Slice: fmt.Sprint(id, i/hosts), Type: request.Template.Type, Revision: request.Tags[tagRevision],
				Head: request.Template.Role == provider.Head, State: provider.Pending, Step: plan.Launching, Since: now,
			})
		}
	}
	return nodes
}

func (l *loop) launchBudget(now time.Time) int {
	rate := l.definition.LaunchRate
	if rate == nil {
		l.pacer.forget()
		return math.MaxInt
	}
	budget, next := l.pacer.budget(*rate, now)
	for _, launch := range l.launches {
		budget -= launch.request.Count
	}
	l.wakeBy(next)
	return max(budget, 0)
}
