package plan

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/podscale/podscale/provider"
)

// stage is how far a worker has come. The stages are ordered from the most valuable worker to the least.
type stage int

const (
	busy        stage = iota // every host has joined, and at least one has work
	idle                     // every host has joined, and none has work
	starting                 // its process runs, and may have work that is not reported yet
	scheduled                // it has a machine, but no process yet
	unscheduled              // it has no machine yet
	stalled                  // it has no machine after its schedule timeout, or its queue can never admit it
)

// worker is the unit that limits count and plans remove: one node, or the hosts of one slice.
type worker struct {
	// hosts is empty for a worker that is only planned.
	hosts []*Node
	pool  *pool
	stage stage
	// removable says that the worker can go without losing work: each host either has no process yet and can be
	// withdrawn, or is idle and can be drained.
	removable bool
	// manual is as in [Node]. outdated says that the worker was created from an earlier template.
	manual, outdated bool
	idleFor          time.Duration

	// Packing sets these. needed says that the worker must stay, and forFloor that it holds a bundle of a floor.
	needed, forFloor bool
	// inMinimum says that its type's minimum keeps it, and spare that it is one of the type's spares.
	inMinimum, spare bool
	// setAside has packing do without it.
	setAside bool
	bins     []*bin
}

func (w *worker) hasPhase(phase Phase) bool {
	return slices.ContainsFunc(w.hosts, func(n *Node) bool { return n.Phase == phase })
}

func count(workers []*worker, matches func(*worker) bool) int {
	n := 0
	for _, w := range workers {
		if matches(w) {
			n++
		}
	}
	return n
}

// pool is one node type with its workers.
type pool struct {
	*Type
	tally *Tally
	// cost is what one worker counts for when types are compared. See [planner.setCosts].
	cost float64
	// sparesYield says that the demand is packed before the type's spare workers.
	sparesYield bool
	// sparesToGo is how many idle workers go before their timeout, since they hold room that demand waits for.
	sparesToGo int
	// supply holds the workers that the plan has not removed so far, the most valuable first.
	supply []*worker
	// outgoing counts the live workers that are being removed. They count against the maximums, but take no new work.
	outgoing int
	// stillDraining holds those outgoing workers that are being drained and still have work.
	stillDraining []*worker
	// hasStalled says that at least one worker is stalled, so that other types are preferred.
	hasStalled bool
	// reusable caches the planned workers between rounds of packing.
	reusable []*worker
}

// groupWorkers groups the nodes into workers, and separates each pool's supply from the workers that must go.
func (p *planner) groupWorkers() {
	bySlice := map[string]*worker{}
	workers := make([]worker, 0, len(p.Nodes)) // It never grows past this capacity, so pointers into it stay valid.
	for i := range p.Nodes {
		node := &p.Nodes[i]
		if w := bySlice[node.Slice]; w != nil {
			w.hosts = append(w.hosts, node)
			continue
		}
		workers = append(workers, worker{hosts: []*Node{node}, pool: p.ensurePool(node.Type)})
		if node.Slice != "" {
			bySlice[node.Slice] = &workers[len(workers)-1]
		}
	}
	for i := range workers {
		w := &workers[i]
		if !w.hosts[0].Head {
			p.classify(w)
		} else if alive(w.hosts[0]) {
			p.heads = append(p.heads, w)
		}
	}
	for _, pool := range p.pools {
		slices.SortFunc(pool.supply, mostValuableFirst)
	}
}

// ensurePool returns a type's pool. For a type that is no longer in the cluster file, it adds one whose maximum is 0.
func (p *planner) ensurePool(name string) *pool {
	if p.byName[name] == nil {
		p.addPool(&Type{Name: name, Hosts: 1, ScheduleTimeout: time.Hour, StartTimeout: time.Hour})
	}
	return p.byName[name]
}

func mostValuableFirst(a, b *worker) int {
	if a.stage != b.stage {
		return cmp.Compare(a.stage, b.stage)
	}
	first, second := a.hosts[0], b.hosts[0]
	order := cmp.Or(trueFirst(a.manual, b.manual), trueFirst(b.outdated, a.outdated),
		trueFirst(first.Seated, second.Seated),
		trueFirst(hasFault(second, provider.Queued), hasFault(first, provider.Queued)),
		cmp.Compare(a.idleFor, b.idleFor))
	if order != 0 {
		return order
	}
	return cmp.Or(first.Since.Compare(second.Since), cmp.Compare(first.ID, second.ID))
}

// trueFirst compares two booleans so that true sorts before false.
func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

func alive(n *Node) bool { return n.State == provider.Pending || n.State == provider.Running }

func hasFault(n *Node, kind provider.FaultKind) bool { return n.Fault != nil && n.Fault.Kind == kind }

func closing(n *Node) bool { return n.Member != nil && n.Member.Closing }

// classify adds a healthy worker to its pool's supply. For any other worker, it plans the next step of its removal.
func (p *planner) classify(w *worker) {
	first := w.hosts[0]
	w.manual = first.Manual
	w.outdated = !first.Manual && first.Revision != w.pool.Revision
	cause := p.removalCause(w)
	drainBegan := w.hasPhase(Drained) || len(w.hosts) > 1 && slices.ContainsFunc(w.hosts, mayHaveBeenDrained)
	switch {
	case w.hasPhase(Leaving) || w.hasPhase(Draining):
		// Wait for the call that is under way.
	case drainBegan && !w.manual && !w.hasPhase(Launching):
		p.finishDrain(w)
	case cause != "" && w.manual:
		return
	case cause != "":
		// Wait for its create request to end, since a retry of that request could bring the worker back.
		if !w.hasPhase(Launching) {
			p.terminate(w, cause, urgencyOf(cause))
		}
	case !slices.ContainsFunc(w.hosts, closing):
		p.assess(w)
		w.pool.supply = append(w.pool.supply, w)
		return
	case !w.manual:
		w.pool.stillDraining = append(w.pool.stillDraining, w)
	}
	// A node whose main process has exited holds its machine's resources, and may run sidecars, until it is terminated.
	// One whose create request is in flight is made again if that is repeated after it has gone.
	isNotTerminating := func(n *Node) bool { return n.State != provider.Terminating }
	if slices.ContainsFunc(w.hosts, isNotTerminating) || w.hasPhase(Launching) {
		w.pool.outgoing++
	}
}

// urgencyOf tells a worker that is beyond saving from one that has only run out of time, and may be joining just now.
func urgencyOf(failure Code) Urgency {
	if failure == NeverJoined || failure == Left || failure == Code(provider.ImagePull) {
		return Overdue
	}
	return Forced
}

// mayHaveBeenDrained reports whether a host ended before this autoscaler saw it join. An earlier autoscaler may then
// have drained it, while the other hosts of its slice refused.
func mayHaveBeenDrained(n *Node) bool {
	return !n.WasMember && (n.State == provider.Exited || n.Member != nil && n.Member.Dead)
}

// removalCause returns the reason why a worker must go regardless of the demand, or "" if there is none. It asks for a
// new plan at each host's deadline to join.
func (p *planner) removalCause(w *worker) Code {
	for _, host := range w.hosts {
		if host.Orphan {
			return HeadReplaced
		}
		failure, recheck := NodeFailure(host, w.pool.Type, p.Demand.Known, p.Now)
		p.wakeAt(recheck)
		if failure != nil {
			return failure.Code
		}
	}
	if len(w.hosts) < w.pool.Hosts && !w.outdated && !w.hasPhase(Launching) {
		return BrokenSlice
	}
	return ""
}

// finishDrain terminates a partly drained worker once none of its hosts could still hold work. Until then, it drains
// the remaining hosts as soon as all of them are idle.
func (p *planner) finishDrain(w *worker) {
	var undrained []*Node
	for _, host := range w.hosts {
		failure, recheck := NodeFailure(host, w.pool.Type, p.Demand.Known, p.Now)
		p.wakeAt(recheck)
		// The framework can report a host before the provider says that it runs.
		runs := host.State == provider.Running || host.State == provider.Pending && host.Member != nil
		if host.Phase != Drained && runs && !host.Orphan && failure == nil {
			undrained = append(undrained, host)
		}
	}
	if len(undrained) == 0 {
		cause := BrokenSlice
		if w.hasPhase(Drained) {
			cause = DrainAccepted
		}
		p.terminate(w, cause, Overdue)
		return
	}
	rest := &worker{hosts: undrained, pool: w.pool}
	p.assess(rest)
	if rest.removable {
		p.remove(rest, BrokenSlice)
	} else {
		w.pool.stillDraining = append(w.pool.stillDraining, w)
	}
}

// assess sets a healthy worker's stage, idle time and removability from those of its hosts.
func (p *planner) assess(w *worker) {
	w.removable = !w.manual
	w.idleFor = math.MaxInt64
	anyBusy := false
	for _, host := range w.hosts {
		hostStage, recheck := stageOf(host, w.pool.Type, p.Now)
		p.wakeAt(recheck)
		w.stage = max(w.stage, hostStage)
		anyBusy = anyBusy || hostStage == busy
		if hostStage == idle {
			w.idleFor = min(w.idleFor, host.Member.IdleFor)
		}
		if hostStage == busy || hostStage == starting || host.Phase == Launching {
			w.removable = false
		}
		if hostStage == scheduled && !p.canWithdraw(host) {
			w.removable = false
		}
		if w.removable && p.Now.Before(host.RetryDrain) {
			w.removable = false
			p.wakeAt(host.RetryDrain)
		}
	}
	if anyBusy && w.stage == idle {
		w.stage = busy
	}
	if w.stage != idle {
		w.idleFor = 0
	}
	if w.stage == stalled {
		w.pool.hasStalled = true
	}
}

// canWithdraw reports whether a host that has a machine may go before it has joined. That takes a head that bars it.
// A host that cannot be barred is left to join and be drained, unless it is stuck.
func (p *planner) canWithdraw(host *Node) bool {
	return p.Demand.Known && (!host.Unbarrable || host.Fault != nil)
}

// stageOf returns the stage of one host. If the host will stall unless it gets a machine, recheck is that deadline.
func stageOf(n *Node, t *Type, now time.Time) (_ stage, recheck time.Time) {
	switch {
	case n.Member != nil && n.Member.Busy:
		return busy, recheck
	case n.Member != nil:
		return idle, recheck
	case n.State == provider.Running:
		return starting, recheck
	case n.Placed:
		return scheduled, recheck
	case n.Phase == Launching, hasFault(n, provider.Queued):
		return unscheduled, recheck
	case hasFault(n, provider.Inadmissible):
		return stalled, recheck
	}
	limit := t.ScheduleTimeout
	// A machine that is being provisioned gets extra time, but not unlimited time, because it may never arrive.
	if n.MachineComing {
		limit += t.StartTimeout
	}
	if deadline := n.Since.Add(limit); now.Before(deadline) {
		return unscheduled, deadline
	}
	return stalled, recheck
}
