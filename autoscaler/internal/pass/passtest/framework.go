package passtest

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/podscale/podscale/autoscaler/internal/framework"
	"github.com/podscale/podscale/config"
	"github.com/podscale/podscale/provider"
)

// Framework is a framework, and its own session, that answers as a test says and records what it is asked.
// While a task may be running, a test must hold the lock to touch the fields.
type Framework struct {
	sync.Mutex
	Snapshot framework.Snapshot
	Refusals map[string]string
	// Verdicts has the answers to Withdraw, by node id. Any other node is barred.
	Verdicts map[string]framework.Verdict
	// Err fails Observe, Drain and Withdraw.
	Err error

	Connected, Drained, Evacuated []string
	Withdrawn                     []string
	Deadline                      time.Time
	Reports                       []framework.Report
	Closed                        int
}

// Start implements [framework.Framework].
func (f *Framework) Start(_ *config.Cluster, t config.NodeType, shape provider.Shape) framework.Start {
	return framework.Start{Resources: framework.Resources(t, shape)}
}

// Connect implements [framework.Framework].
func (f *Framework) Connect(_ provider.Provider, head provider.Node) framework.Session {
	f.Lock()
	defer f.Unlock()
	f.Connected = append(f.Connected, head.ID)
	return f
}

// Observe implements [framework.Session].
func (f *Framework) Observe(context.Context) (framework.Snapshot, error) {
	f.Lock()
	defer f.Unlock()
	return f.Snapshot, f.Err
}

// Drain implements [framework.Session].
func (f *Framework) Drain(_ context.Context, handles []string) (map[string]string, error) {
	f.Lock()
	defer f.Unlock()
	f.Drained = append(f.Drained, handles...)
	return f.Refusals, f.Err
}

// Withdraw implements [framework.Session].
func (f *Framework) Withdraw(_ context.Context, nodes []provider.Node) (map[string]framework.Verdict, error) {
	f.Lock()
	defer f.Unlock()
	if f.Err != nil {
		return nil, f.Err
	}
	verdicts := map[string]framework.Verdict{}
	for _, node := range nodes {
		f.Withdrawn = append(f.Withdrawn, node.ID)
		verdicts[node.ID] = cmp.Or(f.Verdicts[node.ID], framework.Barred)
	}
	return verdicts, nil
}

// Evacuate implements [framework.Session].
func (f *Framework) Evacuate(_ context.Context, handles []string, deadline time.Time) error {
	f.Lock()
	defer f.Unlock()
	f.Evacuated = append(f.Evacuated, handles...)
	f.Deadline = deadline
	return nil
}

// Report implements [framework.Session].
func (f *Framework) Report(_ context.Context, report framework.Report) error {
	f.Lock()
	defer f.Unlock()
	f.Reports = append(f.Reports, report)
	return nil
}

// Close implements [framework.Session].
func (f *Framework) Close() {
	f.Lock()
	defer f.Unlock()
	f.Closed++
}
