package lifecycle

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/podscale/podscale/provider/kubernetes/internal/apierr"
	"github.com/podscale/podscale/provider/kubernetes/internal/apply"
	"github.com/podscale/podscale/provider/kubernetes/internal/desired"
	"github.com/podscale/podscale/provider/kubernetes/internal/kube"
	"github.com/podscale/podscale/provider/kubernetes/internal/names"
	"github.com/podscale/podscale/provider/kubernetes/internal/settings"
)

// fitCompanions decides which companions get the defaults that the clouds call for, and returns their names. Those
// defaults alone never restart a companion, which could lose what it holds in memory. It gets them when it is created,
// or when its pod changes anyway.
func fitCompanions(ctx context.Context, client *kube.Client, state *desired.State) ([]string, error) {
	var fitted []string
	for _, companion := range state.Shaper.Companions {
		if !companion.NeedsFitting() {
			continue
		}
		kind := apply.Deployment
		if companion.Kind == settings.KindJob {
			kind = apply.Job
		}
		running, err := liveStamp(ctx, client, kind, companion.ObjectName)
		if err != nil {
			return nil, err
		}
		companion.Unfitted = true
		if running != state.Shaper.Stamp(companion, state.PreferredMachines[companion.Name]) {
			companion.Unfitted = false
			fitted = append(fitted, companion.Name)
		}
	}
	return fitted, nil
}

// liveStamp returns the hash of a workload's pod template, or "" if the workload does not exist.
func liveStamp(ctx context.Context, client *kube.Client, kind apply.Kind, name string) (string, error) {
	live, err := client.Get(ctx, kind, name)
	if apierrors.IsNotFound(err) {
		return "", nil
	}
	if err != nil {
		return "", apierr.Wrap(err, "reading %s", kind.Describe(name))
	}
	path := []string{"spec", "template", "metadata", "annotations", names.AnnotationTemplate}
	stamp, _, _ := unstructured.NestedString(live.Object, path...)
	return stamp, nil
}
