package controller

import (
	"context"
	"maps"
	"sync/atomic"

	"github.com/podscale/podscale/autoscaler/internal/evidence"
	"github.com/podscale/podscale/autoscaler/internal/pass"
	"github.com/podscale/podscale/autoscaler/internal/record"
	"github.com/podscale/podscale/autoscaler/internal/spec"
	"github.com/podscale/podscale/autoscaler/internal/tracker"
	"github.com/podscale/podscale/provider"
)

// inputs caches what each pass starts from: the record, the file loaded from it, and the nodes.
type inputs struct {
	loader spec.Loader
	record record.Record
	// loaded is the cluster that was made from loadedFile. The task that restores companions reads it too.
	loaded     atomic.Pointer[spec.Cluster]
	loadedFile string
	// hadOwner says that loaded was made for a job's own cluster.
	hadOwner bool
	nodes    []provider.Node
	// nodesStale says that nodes must be listed again. The task that watches the nodes sets it too.
	nodesStale atomic.Bool
	// mustCatchUp says that a step has asked for [pass.Actions.CatchUp].
	mustCatchUp bool
}

// catchUp has the provider catch up, if a step has asked for that.
func (in *inputs) catchUp(ctx context.Context, call func(context.Context) error) error {
	if !in.mustCatchUp {
		return nil
	}
	err := call(ctx)
	in.mustCatchUp = err != nil
	in.nodesStale.Store(true)
	return err
}

// refresh reads whatever has changed.
func (in *inputs) refresh(ctx context.Context) error {
	loaded := in.loaded.Load()
	hasOwner := in.record.Notes.Owner != nil
	if loaded == nil || in.loadedFile != in.record.File || loaded.Files != in.record.Files || in.hadOwner != hasOwner {
		cluster, err := in.loader.FromRecord(ctx, in.record)
		if err != nil {
			return err
		}
		in.loaded.Store(cluster)
		in.loadedFile = in.record.File
		in.hadOwner = hasOwner
	}
	// The flag is cleared before the list is read, so that a change during the read is not missed.
	wasStale := in.nodesStale.Swap(false)
	if !wasStale {
		return nil
	}
	nodes, err := in.loader.Provider.List(ctx, provider.Filter{All: true})
	if err != nil {
		in.nodesStale.Store(true)
		return err
	}
	shareTags(nodes)
	for i := range nodes {
		evidence.Unquote(&nodes[i])
	}
	in.nodes = nodes
	return nil
}

func (in *inputs) fill(p *pass.Pass) {
	p.Record = in.record
	p.Spec = in.loaded.Load()
	p.Nodes = in.nodes
	p.Head = tracker.CurrentHead(in.nodes)
}

// shareTags saves memory by giving the nodes of a request one map for their equal tags. No step changes a tag.
func shareTags(nodes []provider.Node) {
	latest := map[string]map[string]string{}
	for i, node := range nodes {
		if request := node.Tags[provider.TagRequest]; maps.Equal(node.Tags, latest[request]) {
			nodes[i].Tags = latest[request]
		} else {
			latest[request] = node.Tags
		}
	}
}
