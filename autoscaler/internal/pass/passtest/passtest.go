// Package passtest runs the controller's steps one at a time, on a clock that only the test moves.
package passtest

import (
	"context"
	"maps"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/podscale/podscale/autoscaler/internal/framework"
	"github.com/podscale/podscale/autoscaler/internal/pass"
	"github.com/podscale/podscale/autoscaler/internal/plan"
	"github.com/podscale/podscale/autoscaler/internal/spec"
	"github.com/podscale/podscale/config"
	"github.com/podscale/podscale/provider"
)

// Start is the time of the first pass.
var Start = time.Date(2030, time.January, 1, 12, 0, 0, 0, time.UTC)

// Cluster files with a head of type "head", workers of type "w" and slices of type "slice".
const (
	WithFramework = "cluster_name: c\nhead_node_type: head\n" + nodeTypes
	PlainPods     = "framework: none\n" + WithFramework

	nodeTypes = `available_node_types:
  head: {node_config: {image: x}}
  w: {max_workers: 10, resources: {CPU: 1}, node_config: {image: x}}
  slice: {max_workers: 2, hosts: 2, node_config: {image: x}}
`
)

// Loader returns a loader whose Ray is a [Framework].
func Loader(p provider.Provider, ray *Framework) spec.Loader {
	return spec.Loader{Name: "c", Provider: p, Frameworks: map[config.Framework]framework.Framework{config.Ray: ray}}
}

// offline is a provider that can only inspect a file.
type offline struct {
	provider.NodeProvider
	provider.Unsupported
}

// World is the state that a test's passes start from.
type World struct {
	Now       time.Time
	Spec      *spec.Cluster
	Framework *Framework
	Nodes     []provider.Node
	// Snapshot is the head's answer. While it is nil, the demand of a cluster with a framework is not known.
	Snapshot *framework.Snapshot
	Backoffs map[string]plan.Backoff
}

// NewWorld loads a cluster file.
func NewWorld(t *testing.T, text string) *World {
	t.Helper()
	w := &World{Now: Start, Framework: &Framework{}, Backoffs: map[string]plan.Backoff{}}
	file, err := config.Parse("cluster.yaml", []byte(text), config.Options{})
	if err == nil {
		w.Spec, err = Loader(offline{}, w.Framework).FromText(t.Context(), file)
	}
	if err != nil {
		t.Fatal(err)
	}
	return w
}

// Step moves the clock.
func (w *World) Step(span time.Duration) { w.Now = w.Now.Add(span) }

// Node returns a ready node of a type, as the autoscaler would have made it.
func (w *World) Node(id, nodeType string, tags ...map[string]string) provider.Node {
	t := w.Spec.Type(nodeType)
	node := provider.Node{ID: id, State: provider.Running, Ready: true, Machine: "machine", Created: w.Now}
	node.Tags = map[string]string{
		provider.TagNodeType:     nodeType,
		provider.TagRole:         string(t.Template.Role),
		provider.TagWithdrawable: "true",
		spec.TagRevision:         t.Revision,
	}
	for _, more := range tags {
		maps.Copy(node.Tags, more)
	}
	return node
}

// Join has the head answer that exactly these nodes are idle members.
func (w *World) Join(ids ...string) {
	w.Snapshot = &framework.Snapshot{Demand: plan.Demand{Known: true}}
	for _, id := range ids {
		w.Snapshot.Processes = append(w.Snapshot.Processes, framework.Process{Node: id, Handle: "process-" + id})
	}
}

// Run starts a pass from the world, and runs some steps on it. The first live head among the nodes is the current one.
func (w *World) Run(steps ...pass.Step) *pass.Pass {
	p := &pass.Pass{Now: w.Now, Spec: w.Spec, Nodes: w.Nodes}
	for i, node := range w.Nodes {
		if p.Head == nil && node.Alive() && node.Role() == provider.Head {
			p.Head = &w.Nodes[i]
		}
	}
	p.Input = plan.Input{
		Types:      w.Spec.PlanTypes(nil),
		MaxWorkers: w.Spec.File.MaxWorkers,
		Backoff:    w.Backoffs,
		Now:        w.Now,
	}
	p.Input.Demand.Known = w.Spec.Framework == nil
	if w.Snapshot != nil {
		p.Snapshot = w.Snapshot
		p.Input.Demand = w.Snapshot.Demand
		p.Contact = &pass.Contact{Session: w.Framework, LastSnapshot: *w.Snapshot, LastResponse: w.Now}
	}
	for _, step := range steps {
		step.Run(p)
	}
	return p
}

// Finish runs the tasks of a pass to their end. It applies their results to a new pass, and returns that.
func (w *World) Finish(ctx context.Context, p *pass.Pass) *pass.Pass {
	next := &pass.Pass{Now: w.Now}
	for _, task := range p.Tasks {
		task.Run(ctx, func(result pass.Result) { result(next) })
	}
	return next
}

// StepFunc makes a step of a function, to stand in for the steps that a test leaves out.
type StepFunc func(*pass.Pass)

// Run implements [pass.Step].
func (f StepFunc) Run(p *pass.Pass) { f(p) }

// Planned stands in for the planner.
func Planned(planned plan.Plan) pass.Step { return StepFunc(func(p *pass.Pass) { p.Plan = planned }) }

// Messages returns what a pass has announced.
func Messages(p *pass.Pass) []string {
	var messages []string
	for _, notice := range p.Notices {
		messages = append(messages, notice.Message)
	}
	return messages
}

// Equal fails a test if two values differ. Empty and nil lists are equal.
func Equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty(), cmpopts.EquateErrors()); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}
