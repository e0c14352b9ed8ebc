package lifecycle

import (
	"context"
	"errors"
	"slices"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/apply"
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

func optionalTokenName(state *desired.State) string {
	if !state.WantsOptionalToken() {
		return ""
	}
	return state.TokenSecret("").GetName()
}

func isSecret(object *apply.Object, name string) bool {
	return object.Kind == apply.Secret && object.GetName() == name
}

// afterOtherSecrets moves a Secret behind the other Secrets, so that it cannot take the room that they need in a quota.
func afterOtherSecrets(objects []*apply.Object, name string) []*apply.Object {
	ordered := slices.Clone(objects)
	at := slices.IndexFunc(ordered, func(object *apply.Object) bool { return isSecret(object, name) })
	for i := at + 1; at >= 0 && i < len(ordered); i++ {
		if ordered[i].Kind == apply.Secret {
			secret := ordered[at]
			copy(ordered[at:i], ordered[at+1:i+1])
			ordered[i] = secret
			at = i
		}
	}
	return ordered
}
