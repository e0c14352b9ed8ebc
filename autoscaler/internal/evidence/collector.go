package evidence

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/podscale/podscale/autoscaler/internal/pass"
	"github.com/podscale/podscale/autoscaler/internal/plan"
	"github.com/podscale/podscale/autoscaler/internal/tracker"
	"github.com/podscale/podscale/provider"
)

const (
	// longestHold is how long the removal of a node waits for its evidence at most.
	longestHold = 8 * time.Second
	// readTimeout bounds the reading of a batch of logs, which hangs if a node's machine is lost.
	readTimeout   = 5 * time.Second
	saveTimeout   = 15 * time.Second
	parallelReads = 16
	// retryPause spaces the attempts to store the evidence while the back end is unavailable.
	retryPause = 30 * time.Second
)

// Collector is the step that saves the evidence of each lost node, and holds the node's removal back meanwhile.
// It runs after [tracker.Losses], and before any step that terminates nodes. It saves one batch at a time.
type Collector struct {
	archive *Archive
	nodes   *tracker.Nodes
	losses  *tracker.Losses

	// waiting is the next batch, and saving is the one that a task works on.
	waiting, saving []subject
	busy            bool
	// taken has the listed nodes that have been in a batch.
	taken   map[string]bool
	retryAt time.Time
	// lastFailure keeps a failure that repeats from being announced each time.
	lastFailure string
}

// subject is a node whose evidence is to be saved, with the part of its entry that is known already.
type subject struct {
	entry     Entry
	node      provider.Node
	holdUntil time.Time
}

// NewCollector returns the step, with nothing to save.
func NewCollector(archive *Archive, nodes *tracker.Nodes, losses *tracker.Losses) *Collector {
	return &Collector{archive: archive, nodes: nodes, losses: losses, taken: map[string]bool{}}
}

// Run implements [pass.Step].
func (c *Collector) Run(p *pass.Pass) {
	c.hold(c.waiting, false)
	c.enqueue(p)
	retryDue := !c.retryAt.IsZero() && !p.Now.Before(c.retryAt)
	if !c.busy && (len(c.waiting) > 0 || retryDue) {
		c.start(p)
	}
	p.WakeAt(c.retryAt)
	pending := slices.Concat(c.saving, c.waiting)
	c.hold(pending, true)
	for _, s := range pending {
		// A call that leads must not return before it has saved the evidence, even of a node that has gone.
		if p.Now.Before(s.holdUntil) {
			p.WorkLeft = true
			p.WakeAt(s.holdUntil)
		}
	}
}

// hold sets or lifts the hold on the removal of some nodes.
func (c *Collector) hold(subjects []subject, held bool) {
	for _, s := range subjects {
		state := c.nodes.State(s.node.ID)
		if state == nil {
			continue
		}
		state.HoldUntil = time.Time{}
		if held {
			state.HoldUntil = s.holdUntil
		}
	}
}

// enqueue adds the new losses to the next batch, with the other hosts of their slices. When many nodes go at once, it
// takes only as many as are kept, so that the others are neither read nor held.
func (c *Collector) enqueue(p *pass.Pass) {
	lost := c.losses.TakeNew()
	if len(lost) == 0 {
		return
	}
	maps.DeleteFunc(c.taken, func(id string, _ bool) bool { return c.nodes.State(id) == nil })
	failedHosts := map[string]string{} // by slice
	for _, loss := range lost {
		c.add(loss.Node, loss.Reason, p.Now)
		failedHosts[loss.Node.Tags[provider.TagSlice]] = loss.Node.ID
	}
	delete(failedHosts, "")
	for _, node := range p.Nodes {
		if failed := failedHosts[node.Tags[provider.TagSlice]]; failed != "" && !c.taken[node.ID] {
			message := fmt.Sprintf("node %s went with its slice, which had lost node %s", node.ID, failed)
			c.add(node, plan.Reason{Code: plan.BrokenSlice, Message: message}, p.Now)
		}
	}
	c.waiting = lastLosses(c.waiting, func(s subject) Entry { return s.entry })
}

func (c *Collector) add(node provider.Node, reason plan.Reason, now time.Time) {
	c.taken[node.ID] = true
	c.waiting = append(c.waiting, subject{node: node, holdUntil: now.Add(longestHold), entry: Entry{
		Node:    node.ID,
		Type:    node.Type(),
		Role:    node.Role(),
		Slice:   node.Tags[provider.TagSlice],
		Code:    string(reason.Code),
		Message: pass.Clip(Plain(reason.Message)),
		At:      now.UTC().Truncate(time.Second),
	}})
}

func (c *Collector) start(p *pass.Pass) {
	batch := c.waiting
	c.saving = batch
	c.waiting = nil
	c.busy = true
	c.retryAt = time.Time{}
	p.Start(pass.Task{Graceful: true, Run: func(ctx context.Context, send func(pass.Result)) {
		entries := c.archive.examineAll(ctx, batch)
		ctx, cancel := context.WithTimeout(ctx, saveTimeout)
		defer cancel()
		err := c.archive.save(ctx, entries)
		send(func(p *pass.Pass) { c.finish(p, err) })
	}})
}

func (c *Collector) finish(p *pass.Pass, err error) {
	batch := c.saving
	c.saving = nil
	c.busy = false
	c.hold(batch, false)
	if err == nil {
		c.lastFailure = ""
		return
	}
	failure := pass.Clip(err.Error())
	if errors.Is(err, provider.ErrDenied) {
		failure += "; `podscale doctor` names the rights, and `podscale up -d` grants them to its autoscaler"
	}
	for _, s := range batch {
		c.losses.RecordMissingLog(s.node.ID, failure)
	}
	if errors.Is(err, provider.ErrUnavailable) || errors.Is(err, context.DeadlineExceeded) {
		c.retryAt = p.Now.Add(retryPause)
	}
	if failure != c.lastFailure && !errors.Is(err, provider.ErrUnsupported) {
		message := "cannot keep the logs of lost nodes: " + failure
		p.Announce(provider.Notice{Reason: "LogNotKept", Warning: true, Message: message})
	}
	c.lastFailure = failure
}

// examineAll returns an entry for each subject.
func (a *Archive) examineAll(ctx context.Context, batch []subject) []Entry {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	entries := make([]Entry, len(batch))
	var reads errgroup.Group
	reads.SetLimit(parallelReads)
	for i, s := range batch {
		reads.Go(func() error {
			entries[i] = a.examine(ctx, s.entry, s.node)
			return nil
		})
	}
	_ = reads.Wait()
	return entries
}
