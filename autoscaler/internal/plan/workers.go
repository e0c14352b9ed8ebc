package plan

import (
	"cmp"
	"slices"
	"time"

	"github.com/podscale/podscale/provider"
)

// stage orders workers from the most worth keeping to the least.
type stage int

const (
	busy     stage = iota
	idle           // every host has joined and has nothing to do
	starting       // its process runs, and may have work that is not reported yet
	placed         // no process yet
	waiting        // no machine yet
	stalled        // no machine within its type's limit
)

// worker is what limits count and plans remove: one node, or the hosts of one slice.
type worker struct {
	hosts []*Node
	pool  *pool
	stage stage
	// removable says that no host could hold work that a drain would not protect.
	removable        bool
	manual, outdated bool
	idleFor          time.Duration

	// These are set by packing.
	needed, forFloor bool
	bins             []*bin
}

// pool is one type with its workers.
type pool struct {
	*Type
	tally *Tally
	// supply holds the workers that are staying so far, the most worth keeping first.
	supply []*worker
	// going counts the live workers that are on their way out. They take up room but do no work.
	going int
	// lingering holds those of them that are being drained and still have work.
	lingering []*worker
	stalled   bool
	blanks    []*worker
}

// gather groups the nodes into workers, and sorts them into supply and those that must go.
func (p *planner) gather() {
	slicesByID := map[string]*worker{}
	workers := make([]worker, 0, len(p.Nodes))
	for i := range p.Nodes {
		node := &p.Nodes[i]
		if w := slicesByID[node.Slice]; w != nil {
			w.hosts = append(w.hosts, node)
			continue
		}
		workers = append(workers, worker{hosts: []*Node{node}, pool: p.poolOf(node.Type)})
		if node.Slice != "" {
			slicesByID[node.Slice] = &workers[len(workers)-1]
		}
	}
	for i := range workers {
		switch w := &workers[i]; {
		case !w.hosts[0].Head:
			p.classify(w)
		case alive(w.hosts[0]):
			p.heads = append(p.heads, w)
		}
	}
	for _, pool := range p.pools {
		slices.SortFunc(pool.supply, byWorth)
	}
}

// poolOf also makes a pool, with room for none, for a type that has left the file.
func (p *planner) poolOf(name string) *pool {
	if p.byName[name] == nil {
		p.addPool(&Type{Name: name, Hosts: 1, ScheduleTimeout: time.Hour, StartTimeout: time.Hour})
	}
	return p.byName[name]
}

func byWorth(a, b *worker) int {
	if a.stage != b.stage {
		return cmp.Compare(a.stage, b.stage)
	}
	if order := cmp.Or(trueFirst(a.manual, b.manual), trueFirst(b.outdated, a.outdated), cmp.Compare(a.idleFor, b.idleFor)); order != 0 {
		return order
	}
	return cmp.Or(a.hosts[0].Since.Compare(b.hosts[0].Since), cmp.Compare(a.hosts[0].ID, b.hosts[0].ID))
}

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

func (w *worker) has(step Step) bool {
	return slices.ContainsFunc(w.hosts, func(n *Node) bool { return n.Step == step })
}

func (p *planner) classify(w *worker) {
	first, living := w.hosts[0], slices.ContainsFunc(w.hosts, alive)
	w.manual, w.outdated = first.Manual, !first.Manual && first.Revision != w.pool.Revision
	switch cause := p.removalCause(w); {
	case w.has(Leaving) || w.has(Draining):
	case !w.manual && (w.has(Drained) || len(w.hosts) > 1 && slices.ContainsFunc(w.hosts, endedUnseen)) && !w.has(Launching):
		p.finishDrain(w)
	case cause != "" && w.manual:
		return
	case cause != "":
		if !w.has(Launching) { // else a repeat of its request could bring it back
			p.terminate(w, cause)
		}
	case !slices.ContainsFunc(w.hosts, func(n *Node) bool { return n.Member != nil && n.Member.Closing }):
		p.assess(w)
		w.pool.supply = append(w.pool.supply, w)
		return
	case !w.manual:
		w.pool.lingering = append(w.pool.lingering, w)
	}
	if living {
		w.pool.going++
	}
}

// endedUnseen reports whether a host may have been drained by an earlier autoscaler, whose other hosts refused.
func endedUnseen(n *Node) bool {
	return !n.WasMember && (n.State == provider.Exited || n.Member != nil && n.Member.Dead)
}

// removalCause says why a worker must go whatever the demand.
func (p *planner) removalCause(w *worker) Code {
	for _, host := range w.hosts {
		if host.Orphan {
			return HeadReplaced
		}
		trouble, recheck := NodeFailure(host, w.pool.Type, p.Demand.Known, p.Now)
		if p.due(recheck); trouble != nil {
			return trouble.Code
		}
	}
	if len(w.hosts) < w.pool.Hosts && !w.outdated && !w.has(Launching) {
		return BrokenSlice
	}
	return ""
}

// finishDrain ends a worker once every host that joined has agreed. Until then the others keep their work.
func (p *planner) finishDrain(w *worker) {
	undrained := slices.DeleteFunc(slices.Clone(w.hosts), func(n *Node) bool {
		trouble, recheck := NodeFailure(n, w.pool.Type, p.Demand.Known, p.Now)
		p.due(recheck)
		return n.Step == Drained || n.State != provider.Running || n.Orphan || trouble != nil
	})
	if len(undrained) == 0 {
		p.terminate(w, map[bool]Code{true: DrainAccepted, false: BrokenSlice}[w.has(Drained)])
		return
	}
	rest := &worker{hosts: undrained, pool: w.pool}
	if p.assess(rest); rest.removable {
		p.remove(rest, BrokenSlice)
	} else {
		w.pool.lingering = append(w.pool.lingering, w)
	}
}

// assess finds a healthy worker's stage.
func (p *planner) assess(w *worker) {
	w.removable, w.idleFor = !w.manual, time.Duration(1<<63-1)
	working := false
	for _, host := range w.hosts {
		hostStage := p.stageOf(host, w.pool.Type)
		w.stage, working = max(w.stage, hostStage), working || hostStage == busy
		if hostStage == idle {
			w.idleFor = min(w.idleFor, host.Member.IdleFor)
		}
		w.removable = w.removable && hostStage != busy && hostStage != starting && host.Step != Launching && p.due(host.RetryDrain)
	}
	if working && w.stage == idle {
		w.stage = busy
	}
	if w.stage != idle {
		w.idleFor = 0
	}
	w.pool.stalled = w.pool.stalled || w.stage == stalled
}

func (p *planner) stageOf(n *Node, t *Type) stage {
	switch {
	case n.Member != nil && n.Member.Busy:
		return busy
	case n.Member != nil:
		return idle
	case n.State == provider.Running:
		return starting
	case n.Placed:
		return placed
	}
	limit := t.ScheduleTimeout
	if n.MachineComing { // a machine that never comes must not be waited for without end
		limit += t.StartTimeout
	}
	if n.Step != Launching && p.due(n.Since.Add(limit)) {
		return stalled
	}
	return waiting
}
