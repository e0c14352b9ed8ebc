package autoscaler

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/podscale/podscale/autoscaler/internal/framework"
	"github.com/podscale/podscale/autoscaler/internal/plan"
	"github.com/podscale/podscale/config"
	"github.com/podscale/podscale/provider"
)

// versionResource carries the script's version in each snapshot. No demand asks for it, so it changes no plan.
const versionResource = "script-version"

// script plays a framework whose every running node has joined, and is idle unless the test says otherwise.
type script struct {
	nodes provider.Provider
	mu    sync.Mutex

	tasks int
	// busy and dead are by node id, and neverJoins is by node type.
	busy, dead, neverJoins map[string]bool
	away, drainFails       bool
	beforeDrain            func(id string)

	version    int64
	drainCalls int
	evacuated  []string
}

func newScript(nodes provider.Provider) *script {
	return &script{nodes: nodes, busy: map[string]bool{}, dead: map[string]bool{}, neverJoins: map[string]bool{}}
}

func (s *script) edit(change func(*script)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change(s)
}

// nextVersion returns a number that only the snapshots taken from now on will reach.
func (s *script) nextVersion() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.version++
	return s.version
}

func versionOf(snapshot framework.Snapshot) int64 {
	return int64(snapshot.Demand.Everywhere[versionResource])
}

func (s *script) Start(_ *config.Cluster, t config.NodeType, shape provider.Shape) framework.Start {
	start := framework.Start{Resources: framework.Resources(t, shape)}
	start.MarkWithdrawable()
	return start
}

func (s *script) Connect(provider.Provider, provider.Node) framework.Session { return s }
func (s *script) Report(context.Context, framework.Report) error             { return nil }
func (s *script) Close()                                                     {}

func (s *script) Observe(ctx context.Context) (framework.Snapshot, error) {
	nodes, err := s.nodes.List(ctx, provider.Filter{All: true})
	s.mu.Lock()
	defer s.mu.Unlock()
	var snapshot framework.Snapshot
	snapshot.Demand.Everywhere = plan.Resources{versionResource: float64(s.version)}
	if s.away || err != nil {
		return snapshot, errors.New("the head is away")
	}
	oneCPU := plan.Resources{"CPU": 1}
	snapshot.Demand.Known = true
	tasks := plan.Request{Resources: oneCPU, Count: s.tasks}
	snapshot.Demand.Floors = []plan.Floor{{Source: "tasks", Requests: []plan.Request{tasks}}}
	for _, node := range nodes {
		if node.InternalIP == "" || node.Role() != provider.Worker || s.neverJoins[node.Type()] {
			continue
		}
		process := framework.Process{Handle: node.ID, Node: node.ID}
		process.Member = plan.Member{
			Total:   oneCPU,
			Busy:    s.busy[node.ID],
			Dead:    s.dead[node.ID],
			IdleFor: time.Since(node.Created),
		}
		snapshot.Processes = append(snapshot.Processes, process)
	}
	return snapshot, nil
}

func (s *script) Drain(_ context.Context, handles []string) (map[string]string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.drainCalls++
	if s.drainFails {
		return nil, errors.New("retiring failed")
	}
	refusals := map[string]string{}
	for _, id := range handles {
		if s.beforeDrain != nil {
			s.beforeDrain(id)
		}
		if s.busy[id] {
			refusals[id] = "it took a task"
		}
	}
	return refusals, nil
}

func (s *script) Withdraw(_ context.Context, nodes []provider.Node) (map[string]framework.Verdict, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.away {
		return nil, errors.New("the head is away")
	}
	verdicts := map[string]framework.Verdict{}
	for _, node := range nodes {
		verdicts[node.ID] = framework.Barred
	}
	return verdicts, nil
}

func (s *script) Evacuate(_ context.Context, handles []string, _ time.Time) error {
	s.edit(func(s *script) { s.evacuated = append(s.evacuated, handles...) })
	return nil
}
