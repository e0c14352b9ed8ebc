package serve

import (
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/podscale/podscale/autoscaler/internal/framework"
	"github.com/podscale/podscale/autoscaler/internal/pass"
	"github.com/podscale/podscale/provider"
)

// router keeps [provider.TagServes] on the nodes whose proxies take requests. While the head does not answer it changes
// nothing, since the workers' proxies go on without one.
type router struct {
	provider provider.NodeProvider
	// state is the head's latest answer, or nil.
	state   *framework.ServeState
	tagging bool
	retryAt time.Time
	// lastFailure keeps a failure that repeats from being announced each time.
	lastFailure string
}

func (r *router) observe(state framework.ServeState) { r.state = &state }

func (r *router) forget() { r.state = nil }

func (r *router) route(p *pass.Pass) {
	if r.state == nil || r.tagging || p.Now.Before(r.retryAt) {
		return
	}
	changes := tagChanges(p.Nodes, *r.state, !p.RecoveringUntil.IsZero())
	if len(changes) == 0 {
		return
	}
	r.tagging = true
	p.Start(pass.Task{Run: func(ctx context.Context, send func(pass.Result)) {
		var failure error
		for id, serves := range changes {
			err := r.provider.SetTags(ctx, id, map[string]string{provider.TagServes: strconv.FormatBool(serves)})
			if err != nil && !errors.Is(err, provider.ErrNotFound) && ctx.Err() == nil {
				failure = err
			}
		}
		send(func(p *pass.Pass) { r.finish(p, failure) })
	}})
}

func (r *router) finish(p *pass.Pass, err error) {
	r.tagging = false
	p.NodesChanged = true
	if err == nil {
		r.lastFailure = ""
		return
	}
	r.retryAt = p.Now.Add(pass.RetryPause)
	if err.Error() != r.lastFailure {
		r.lastFailure = err.Error()
		message := "cannot say which nodes get Serve's requests: " + r.lastFailure
		p.Announce(provider.Notice{Reason: "NotRouted", Warning: true, Message: message})
	}
}

// tagChanges says, by id, which nodes must begin to get requests, and which must cease to. A head that is recovering
// may not have found a proxy yet.
func tagChanges(nodes []provider.Node, state framework.ServeState, recovering bool) map[string]bool {
	// A proxy is healthy from its start, before there is anything to send a request to.
	canAnswer := false
	for _, app := range state.Applications {
		canAnswer = canAnswer || app.Replicas > 0 || app.State == framework.ApplicationRunning
	}
	changes := map[string]bool{}
	for _, node := range nodes {
		switch proxy := state.Proxies[node.ID]; {
		case !node.Alive():
		case !serves(node) && proxy == framework.ProxyHealthy && canAnswer:
			changes[node.ID] = true
		case serves(node) && (proxy == framework.ProxyLeaving || proxy != framework.ProxyHealthy && !recovering):
			changes[node.ID] = false
		}
	}
	return changes
}

func serves(node provider.Node) bool { return node.Tags[provider.TagServes] == "true" }

func countEndpoints(nodes []provider.Node) (count int) {
	for _, node := range nodes {
		if node.Alive() && node.Ready && serves(node) {
			count++
		}
	}
	return count
}
