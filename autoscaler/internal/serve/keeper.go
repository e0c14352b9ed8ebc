// Package serve keeps the applications of a file's serve key applied, and sends requests to the nodes that can answer.
package serve

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/podscale/podscale/autoscaler/internal/framework"
	"github.com/podscale/podscale/autoscaler/internal/pass"
	"github.com/podscale/podscale/config"
	"github.com/podscale/podscale/provider"
)

const (
	// pollPeriod is far below the 30 seconds for which a proxy that is being drained still answers.
	pollPeriod = time.Second
	// callTimeout allows for the first config, which has the head start all of Serve.
	callTimeout = 2 * time.Minute
)

// Keeper is the step that applies the config to each head, and again whenever either has changed it.
type Keeper struct {
	router router
	// known is nil while the cluster has no applications of podscale's.
	known *pass.Serve
	// generation is that of the record under which the config was last sent.
	generation int
	// calling is the head that a call is under way to. Two calls to one head could apply their configs out of order.
	calling  string
	nextCall time.Time
}

// NewKeeper returns the step, which knows of no application yet.
func NewKeeper(p provider.NodeProvider) *Keeper { return &Keeper{router: router{provider: p}} }

// Restore starts from what an earlier leader has stored, which may be nil, for a generation of the record.
func (k *Keeper) Restore(stored *pass.Serve, generation int) {
	k.known = stored
	k.generation = generation
}

// Run implements [pass.Step].
func (k *Keeper) Run(p *pass.Pass) {
	k.forgetOutdated(p)
	if k.known == nil {
		return
	}
	if server, ok := serverOf(p); ok && p.Halted == "" {
		k.call(p, server)
	}
	if p.Spec.File.Serve != nil && p.Halted == "" {
		k.router.route(p)
	}
	k.report(p)
}

// Look takes the place of the step in a single pass: it asks the head once, and changes nothing.
func (k *Keeper) Look(ctx context.Context, p *pass.Pass) {
	k.forgetOutdated(p)
	if k.known == nil || p.Spec.File.Serve == nil {
		return
	}
	if server, ok := serverOf(p); ok && k.known.Head != "" {
		state, err := server.ReadServe(ctx, dashboardPort(p))
		k.takeAnswer(p, request{head: p.Head.ID, known: *k.known}, state, err)
	}
	k.report(p)
}

func (k *Keeper) report(p *pass.Pass) {
	p.Serve = new(*k.known)
	p.Serve.Endpoints = countEndpoints(p.Nodes)
}

// forgetOutdated starts afresh for another config or another head, and after a failure once the user has asked again.
func (k *Keeper) forgetOutdated(p *pass.Pass) {
	wanted := p.Spec.File.Serve
	if wanted == nil && (k.known == nil || dashboardPort(p) == 0 || !p.Spec.HeadType().Start.TakesJobs) {
		k.known = nil // A head that has no dashboard of Ray's has no applications to remove.
		return
	}
	fresh := &pass.Serve{}
	if wanted != nil {
		fresh.Config = fmt.Sprintf("%x", sha256.Sum256(wanted.Config))[:12]
		fresh.Applications = applicationsOf(wanted, nil)
	}
	isGone := func(head string) bool { return head != "" && (p.Head == nil || p.Head.ID != head) }
	isOutdated := k.known == nil || k.known.Config != fresh.Config || isGone(k.known.Head) ||
		isGone(k.known.RefusedBy) || k.known.Failure() != "" && k.generation != p.Record.Generation
	if isOutdated {
		k.known = fresh
		k.nextCall = time.Time{}
		k.router.forget()
	}
}

// request is what a call was made for.
type request struct {
	head  string
	known pass.Serve
	// applied says that the head has accepted the config in this call.
	applied bool
}

func (k *Keeper) call(p *pass.Pass, server framework.Server) {
	mustWrite := k.known.Head == ""
	if mustWrite && k.known.Problem == "" {
		p.WorkLeft = true
	}
	if k.calling == p.Head.ID || k.known.RefusedBy != "" {
		return
	}
	if p.Now.Before(k.nextCall) {
		p.WakeAt(k.nextCall)
		return
	}
	k.calling = p.Head.ID
	if mustWrite {
		k.generation = p.Record.Generation
	}
	asked, wanted, port, file := request{head: p.Head.ID, known: *k.known}, p.Spec.File.Serve, dashboardPort(p), p.Spec
	p.Start(pass.Task{ActsOnHead: mustWrite, Run: func(ctx context.Context, send func(pass.Result)) {
		ctx, cancel := context.WithTimeout(ctx, callTimeout)
		defer cancel()
		var state framework.ServeState
		var err error
		switch {
		case wanted == nil:
			err = server.StopServe(ctx, port)
		case mustWrite:
			err = server.ApplyServe(ctx, port, wanted.Config)
			asked.applied = err == nil
		}
		if wanted != nil && err == nil {
			state, err = server.ReadServe(ctx, port)
		}
		send(func(p *pass.Pass) {
			if k.calling == asked.head {
				k.calling = ""
			}
			answered := pass.Pass{Now: p.Now, Spec: file}
			k.takeAnswer(&answered, asked, state, err)
			p.Notices = append(p.Notices, answered.Notices...)
		})
	}})
}

// takeAnswer takes in the outcome of a call, unless the config or the head has changed meanwhile.
func (k *Keeper) takeAnswer(p *pass.Pass, asked request, state framework.ServeState, err error) {
	if k.known == nil || k.known.Config != asked.known.Config || k.known.Head != asked.known.Head {
		return
	}
	k.nextCall = p.Now.Add(pollPeriod)
	next := *k.known
	next.Problem = ""
	switch wanted := p.Spec.File.Serve; {
	case wanted == nil && (err == nil || errors.Is(err, framework.ErrServeRefused)):
		k.known = nil
		const message = "the file has no applications any more, nor has the head"
		p.Announce(provider.Notice{Reason: "Serving", Message: message})
		return
	case errors.Is(err, context.Canceled):
	case err != nil:
		next.Problem = pass.Clip(err.Error())
		if errors.Is(err, framework.ErrServeRefused) {
			next.RefusedBy = asked.head
		}
	default:
		if asked.applied {
			next.Head = asked.head
			next.Mark = state.Mark
		}
		next.Applications = applicationsOf(wanted, state.Applications)
		if state.Mark != next.Mark {
			next.Head = ""
			next.Applications = applicationsOf(wanted, nil)
			p.Announce(provider.Notice{
				Reason: "Serving", Message: "someone has changed the applications; applying the file's",
			})
		}
		k.router.observe(state)
		announceChanges(p, k.known.Applications, next.Applications)
	}
	k.known = &next
}

// applicationsOf lists the file's applications with their states. One that the head does not have is pending.
func applicationsOf(file *config.Serve, found map[string]framework.Application) []framework.Application {
	var applications []framework.Application
	for _, name := range file.Applications {
		app, ok := found[name]
		if !ok {
			app = framework.Application{Name: name, State: framework.ApplicationPending}
		}
		app.Message = pass.Clip(app.Message)
		applications = append(applications, app)
	}
	return applications
}

func announceChanges(p *pass.Pass, before, after []framework.Application) {
	for _, app := range after {
		isSame := func(old framework.Application) bool { return old.Name == app.Name && old.State == app.State }
		if !slices.ContainsFunc(before, isSame) {
			message := "the application " + app.Name + " is now in the state " + app.State
			p.Announce(provider.Notice{Reason: "Serving", Message: message, Warning: app.Message != ""})
		}
	}
}

// serverOf returns the session with a head that is ready to be asked.
func serverOf(p *pass.Pass) (framework.Server, bool) {
	if p.Snapshot == nil || p.Snapshot.Awaited != "" || p.Head.ID == p.Record.ReplaceHead {
		return nil, false
	}
	server, ok := p.Contact.Session.(framework.Server)
	return server, ok
}

func dashboardPort(p *pass.Pass) int {
	head := p.Spec.HeadType()
	if head == nil {
		return 0
	}
	for _, port := range head.Start.Process.Ports {
		if port.Name == "dashboard" {
			return port.Number
		}
	}
	return 0
}
