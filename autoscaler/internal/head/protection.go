package head

import (
	"context"
	"errors"

	"github.com/podscale/podscale/autoscaler/internal/pass"
	"github.com/podscale/podscale/autoscaler/internal/spec"
	"github.com/podscale/podscale/provider"
)

// MissingProtection says why nothing may be launched or removed, if the cluster runs without a protection that its file
// asks for. Otherwise it returns "". Going on would replace the workers with ones that cannot start, and leave the head
// open. contact is the session with the head, or nil.
func MissingProtection(ctx context.Context, p *pass.Pass, store provider.Provider, contact *pass.Contact) string {
	head := p.Head
	stays := head != nil && head.State == provider.Running && head.ID != p.Record.ReplaceHead
	switch {
	case stays && p.Spec.SecurityChanged(*head):
		return "the head " + head.ID + " was started with other security than the file asks for; " +
			"run `podscale up --restart-head`, which ends what runs on the cluster"
	case stays && p.Spec.File.Security.Token && answersAnyone(contact):
		return "the file asks for a token, and the head " + head.ID + " answers without one; " +
			"have its start commands keep RAY_AUTH_MODE, and run `podscale up --restart-head`"
	case p.Spec.File.Security.TLS && p.Record.IsOfFirstRelease():
		return "the manifest asks for TLS, and the cluster has no certificates; run `podscale up --restart-head`"
	case p.Spec.Protections.GeneratedPolicy && p.Record.IsOfFirstRelease():
		return "the manifest asks for a networkPolicy, and the cluster has none; run `podscale up`"
	}
	return missingToken(ctx, p, store)
}

func answersAnyone(contact *pass.Contact) bool {
	return contact != nil && contact.Err == nil && !contact.LastResponse.IsZero() && !contact.LastSnapshot.NeedsToken
}

// missingToken is for a cluster that an earlier podscale started without the token that its manifest asks for.
func missingToken(ctx context.Context, p *pass.Pass, store provider.Provider) string {
	const asks = "the file's authOptions ask for a token, and "
	head := p.Head
	if !p.Spec.Protections.Token || head != nil && !p.Spec.HeadChanged(*head) {
		return ""
	}
	if head != nil && head.State == provider.Running && head.ID != p.Record.ReplaceHead {
		if head.Tags[spec.TagProtection] != "" {
			return ""
		}
		return asks + "the head " + head.ID + " was started without it; " +
			"run `podscale up --restart-head`, which ends what runs on the cluster"
	}
	// The next head is made from the file, and needs only the token, which `up` makes.
	if p.Spec.HeadType().Start.Process.TokenEnv == "" {
		return ""
	}
	if _, err := store.Token(ctx); errors.Is(err, provider.ErrNotFound) || errors.Is(err, provider.ErrDenied) {
		return asks + "the cluster has none that can be read; run `podscale up`"
	}
	return ""
}
