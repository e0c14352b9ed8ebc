package head

import (
	"context"
	"errors"

	"github.com/podscale/podscale/autoscaler/internal/pass"
	"github.com/podscale/podscale/autoscaler/internal/spec"
	"github.com/podscale/podscale/provider"
)

// MissingProtection says why nothing may be launched or removed, if an earlier podscale started the cluster without
// the token that its manifest asks for. Otherwise it returns "". Going on would replace the workers with ones that
// cannot start, and leave the head open.
func MissingProtection(ctx context.Context, p *pass.Pass, store provider.Provider) string {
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
