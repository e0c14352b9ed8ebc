package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/podscale/podscale/provider"
)

// mostObstacles bounds the types that one sentence names.
const mostObstacles = 3

func (p *planner) explain(nodeType string, code Code, format string, args ...any) {
	p.plan.Reasons = append(p.plan.Reasons, Reason{Type: nodeType, Code: code, Message: fmt.Sprintf(format, args...)})
}

func (p *planner) explainOnce(nodeType string, code Code, message string) {
	if reason := (Reason{Type: nodeType, Code: code, Message: message}); !slices.Contains(p.plan.Reasons, reason) {
		p.plan.Reasons = append(p.plan.Reasons, reason)
	}
}

func (p *planner) explainAll(packed *packing) {
	if p.Demand.Known {
		p.plan.Infeasible = packed.infeasible
	}
	unhindered := p.withoutBackoffs(packed)
	for _, pool := range p.pools {
		if p.backingOff(pool) {
			p.tally(pool, len(unhindered.planned[pool]))
		} else {
			p.tally(pool, len(packed.planned[pool]))
		}
		p.explainPending(pool)
		p.explainBackoff(pool)
	}
	for _, short := range packed.shortfalls {
		p.plan.Reasons = append(p.plan.Reasons, packed.explainShortfall(short))
	}
	if unhindered == packed {
		return
	}
	for _, short := range unhindered.shortfalls { // the end of a back-off will not help these
		if reason := unhindered.explainShortfall(short); !slices.Contains(p.plan.Reasons, reason) {
			p.plan.Reasons = append(p.plan.Reasons, reason)
		}
	}
}

// withoutBackoffs goes on from a packing as if no type were backing off.
func (p *planner) withoutBackoffs(packed *packing) *packing {
	if len(packed.shortfalls) == 0 || !slices.ContainsFunc(p.pools, p.backingOff) {
		return packed
	}
	planned := map[*pool]int{}
	for pool, workers := range packed.planned {
		planned[pool] = len(workers)
	}
	unhindered := *p
	unhindered.Backoff = nil
	return unhindered.pack(planned)
}

func (p *planner) tally(pool *pool, planned int) {
	t := pool.tally
	t.Draining, t.Wanted = pool.going, max(pool.Min, min(pool.Max, len(pool.supply)+planned))
	for _, w := range pool.supply {
		switch {
		case w.stage == idle:
			t.Running, t.Idle = t.Running+1, t.Idle+1
		case w.stage == busy, w.stage == starting && !p.Demand.Known && w.hosts[0].WasMember:
			t.Running++
		default:
			t.Pending++
		}
	}
}

// explainPending gives one sentence for each kind of thing that holds a type's nodes up.
func (p *planner) explainPending(pool *pool) {
	examples, counts := map[Code]*Node{}, map[Code]int{}
	for _, w := range pool.supply {
		for _, host := range w.hosts {
			var code Code
			if host.Fault != nil {
				code = Code(host.Fault.Kind)
			} else if host.Refusal != "" && w.stage == idle {
				code = DrainRefused
			}
			examples[code], counts[code] = cmp.Or(examples[code], host), counts[code]+1
		}
	}
	for _, code := range slices.Sorted(maps.Keys(counts)) {
		switch node, nodes := examples[code], plural(counts[code], "node"); {
		case code == "":
		case code == DrainRefused:
			p.explain(pool.Name, code, "%s idle but kept, such as %s: %s", nodes, node.ID, node.Refusal)
		case code == Code(provider.Unschedulable) && node.MachineComing:
			p.explain(pool.Name, code, "%s unschedulable, with a machine on its way: %s", nodes, node.Fault.Message)
		case code == Code(provider.Unschedulable) || code == Code(provider.Gated):
			p.explain(pool.Name, code, "%s %s: %s", nodes, code, node.Fault.Message)
		default:
			p.explain(pool.Name, code, "%s not starting, such as %s: %s", nodes, node.ID, node.Fault.Message)
		}
	}
}

func (p *planner) explainBackoff(pool *pool) {
	switch b := p.Backoff[pool.Name]; {
	case p.backingOff(pool):
		p.explain(pool.Name, b.Code, "backing off until %s: %s", FormatTime(b.Until), b.Message)
	case b.Strikes > 0 && pool.tally.Running < pool.tally.Wanted:
		p.explain(pool.Name, Retrying, "to be tried again after this: %s", b.Message)
	}
}

func (k *packing) explainShortfall(short shortfall) Reason {
	s, reason := short.blocked, Reason{Code: FitsNoType, Source: short.source}
	reason.Message = fmt.Sprintf("demand for %s (%s) ", short.what, short.source)
	switch {
	case k.nothingHolds(s):
		reason.Message += "fits no type: no worker type has " + Describe(s.Request)
	case len(s.pools) == 0:
		reason.Message += "waits for a node that is in use, since it fits no type of worker"
	default:
		var obstacles []string
		for i, pool := range s.pools {
			code, obstacle := k.obstacle(pool)
			if i == 0 || reason.Code == AtMaximum && code != AtMaximum { // a back-off ends, so there is hope
				reason.Type, reason.Code = pool.Name, code
			}
			if i < mostObstacles {
				obstacles = append(obstacles, obstacle)
			}
		}
		reason.Message += "has no room: " + strings.Join(slices.Compact(obstacles), "; ")
	}
	return reason
}

func (k *packing) obstacle(pool *pool) (Code, string) {
	switch b := k.Backoff[pool.Name]; {
	case k.backingOff(pool):
		return b.Code, fmt.Sprintf("%s is backing off (%s)", pool.Name, b.Code)
	case k.MaxWorkers < pool.Max || k.room <= 0 && k.typeRoom(pool) > 0:
		return AtMaximum, fmt.Sprintf("the cluster is at its maximum of %s", plural(k.MaxWorkers, "worker"))
	case pool.Capped:
		return AtMaximum, fmt.Sprintf("%s is at its maximum of %d, set by a scale call", pool.Name, pool.Max)
	}
	return AtMaximum, fmt.Sprintf("%s is at its maximum of %d", pool.Name, pool.Max)
}

// FormatTime writes a time of day for a sentence that may be read in another time zone.
func FormatTime(t time.Time) string { return t.UTC().Format("15:04:05 UTC") }

// Describe writes one bundle of a request, such as {CPU: 1, GPU: 1}.
func Describe(request Request) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(request.Resources)) {
		amount := strconv.FormatFloat(request.Resources[name], 'f', -1, 64)
		if mebibytes := request.Resources[name] / (1 << 20); name == "memory" && mebibytes >= 1 {
			amount = fmt.Sprintf("%.0fMi", mebibytes)
		}
		parts = append(parts, name+": "+amount)
	}
	text := "{" + strings.Join(parts, ", ") + "}"
	for i, selector := range request.Selectors {
		var terms []string
		for _, term := range selector {
			terms = append(terms, term.Key+map[bool]string{false: "=", true: "!="}[term.Not]+strings.Join(term.Values, "|"))
		}
		text += map[bool]string{true: " on ", false: " or "}[i == 0] + strings.Join(terms, ",")
	}
	return text
}

// DescribeGroup writes the bundles of a gang.
func DescribeGroup(gang Gang) string {
	var parts []string
	for _, request := range gang.Alternatives[0] {
		parts = append(parts, fmt.Sprintf("%d × %s", request.Count, Describe(request)))
	}
	text := strings.Join(parts[:min(len(parts), 5)], " + ")
	if len(gang.Alternatives[0]) > 0 && gang.Alternatives[0][0].Apart != "" {
		text += ", each on its own node"
	}
	return text
}
