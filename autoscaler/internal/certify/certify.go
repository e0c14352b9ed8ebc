// Package certify has the provider issue the certificates of a cluster's pods, for as long as this process leads.
package certify

import (
	"context"
	"slices"
	"time"

	"github.com/podscale/podscale/autoscaler/internal/pass"
	"github.com/podscale/podscale/autoscaler/internal/spec"
	"github.com/podscale/podscale/provider"
)

// failureLife is how long a failure is reported after the last attempt that met it.
const failureLife = 5 * pass.RetryPause

// Issuer is the step that keeps [provider.Certifier.IssueCertificates] running.
type Issuer struct {
	certifier provider.Certifier
	running   bool
	failure   error
	failedAt  time.Time
}

// NewIssuer returns the step, which does nothing for a provider that issues no certificates.
func NewIssuer(p provider.Provider) *Issuer {
	certifier, _ := p.(provider.Certifier)
	return &Issuer{certifier: certifier}
}

// Run implements [pass.Step].
func (i *Issuer) Run(p *pass.Pass) {
	needsOwn := func(t *spec.NodeType) bool { return t.Start.Process.Certificate == provider.OwnCertificate }
	if i.certifier == nil || !slices.ContainsFunc(p.Spec.Types, needsOwn) {
		return
	}
	if retryAt := i.failedAt.Add(pass.RetryPause); p.Now.Before(retryAt) {
		p.WakeAt(retryAt)
	} else if !i.running {
		i.running = true
		p.Start(pass.Task{Run: i.issue})
	}
	if !slices.ContainsFunc(p.Nodes, awaitsCertificate) {
		return
	}
	if forgetAt := i.failedAt.Add(failureLife); p.Now.Before(forgetAt) && i.failure != nil {
		p.CertificateErr = i.failure
		p.WakeAt(forgetAt)
		return
	}
	p.WorkLeft = true // A call that leads must stay, since its nodes cannot start without it.
}

func (i *Issuer) issue(ctx context.Context, send func(pass.Result)) {
	err := i.certifier.IssueCertificates(ctx)
	if ctx.Err() != nil {
		err = nil
	}
	send(func(p *pass.Pass) {
		i.running = false
		i.failure = err
		i.failedAt = p.Now
	})
}

// awaitsCertificate leaves out a node that has a fault, which may never get an address.
func awaitsCertificate(node provider.Node) bool {
	return node.Alive() && node.Fault == nil && node.Tags[provider.TagAwaitsCertificate] != ""
}
