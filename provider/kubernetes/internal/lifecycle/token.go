package lifecycle

import (
	"context"
	"errors"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/desired"
	"github.com/podscale/podscale/provider/kubernetes/internal/kube"
)

// tokenRefused reports whether the cluster must go without an optional token, because the user's rights, a quota or
// a policy do not allow its Secret. Only a dry run, which needs the namespace to exist, shows the last two.
func tokenRefused(ctx context.Context, client *kube.Client, state *desired.State, dryRun bool) (bool, error) {
	if !state.WantsOptionalToken() {
		return false, nil
	}
	missing, err := missingVerbs(ctx, client, client.Namespace, desired.TokenRule())
	if err == nil && len(missing) == 0 && dryRun {
		applier := client.Applier
		applier.DryRun = true
		_, _, err = applier.Apply(ctx, state.TokenSecret(newToken()))
	}
	if errors.Is(err, provider.ErrUnavailable) || ctx.Err() != nil {
		return false, err
	}
	return err != nil || len(missing) > 0, nil
}
