package gang

import (
	"cmp"
	"encoding/json"
	"slices"
	"strconv"

	"github.com/podscale/podscale/autoscaler/internal/pass"
	"github.com/podscale/podscale/autoscaler/internal/plan"
	"github.com/podscale/podscale/autoscaler/internal/spec"
	"github.com/podscale/podscale/provider"
)

// tagSeats holds a gang's [seats] on its head, so that any autoscaler can fill them. Its JSON is a stored format.
const tagSeats = provider.ReservedPrefix + "gang-seats"

// seats is what a gang consists of, beside its head.
type seats struct {
	Driver bool                 `json:"driver,omitempty"`
	Types  map[string]typeSeats `json:"types,omitempty"`
}

// typeSeats are the seats of one node type. Only a worker with the same Hosts and Footprint fits them.
type typeSeats struct {
	Workers   int    `json:"workers"`
	Hosts     int    `json:"hosts"`
	Footprint string `json:"footprint"`
}

func seatsOf(head *provider.Node) (s seats) {
	_ = json.Unmarshal([]byte(head.Tags[tagSeats]), &s) // With no seats, every worker queues by itself.
	return s
}

// tags returns the tags of a head whose gang has these seats.
func (s seats) tags() map[string]string {
	size := 1
	if s.Driver {
		size++
	}
	for _, t := range s.Types {
		size += t.Workers * t.Hosts
	}
	text, _ := json.Marshal(s)
	return map[string]string{tagSeats: string(text), provider.TagGangSize: strconv.Itoa(size)}
}

// wantedSeats returns the seats of a gang that starts now. They must be exactly the workers that the planner launches
// for the minimums, or the gang would never be complete. others counts, by type, the live nodes that are in no gang.
func wantedSeats(p *pass.Pass, others map[string]int) seats {
	owner := p.Record.Notes.Owner
	ownerRuns := owner != nil && !owner.Ended && p.Record.Notes.Jobs[owner.ID] != ""
	s := seats{Driver: ownerRuns, Types: map[string]typeSeats{}}
	types := slices.Clone(p.Input.Types)
	slices.SortStableFunc(types, func(a, b plan.Type) int { return cmp.Compare(b.Priority, a.Priority) })
	room, budget := p.Input.MaxWorkers, p.Input.WorkersBudget()
	for _, t := range types {
		room -= others[t.Name] / t.Hosts
		budget -= t.WorkerPrice() * float64(others[t.Name]/t.Hosts)
	}
	for _, t := range types {
		workers := min(t.Min-others[t.Name]/t.Hosts, room, t.Affordable(budget))
		if t.Head || workers <= 0 {
			continue
		}
		room -= workers
		budget -= t.WorkerPrice() * float64(workers)
		// A scale call can give a minimum to a type that the gang cannot hold.
		admission := p.Spec.Type(t.Name).Admission
		if admission.Queue == p.Spec.HeadType().Admission.Queue && len(s.Types) < spec.MaxGangWorkerTypes {
			s.Types[t.Name] = typeSeats{Workers: workers, Hosts: t.Hosts, Footprint: admission.Footprint}
		}
	}
	return s
}
