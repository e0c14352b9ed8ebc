package kubernetes

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/apierr"
	"github.com/podscale/podscale/provider/kubernetes/internal/apply"
	"github.com/podscale/podscale/provider/kubernetes/internal/names"
)

// The provider's notes are annotations on the record.
const (
	// annotationKinds lists every kind that the cluster has ever had, for pruning and teardown.
	annotationKinds = provider.ReservedPrefix + "kinds"
	// annotationChecked digests the objects that the server last accepted in a dry run.
	annotationChecked = provider.ReservedPrefix + "checked"
	// annotationTended digests the objects that may be restored. It changes before they do.
	annotationTended = provider.ReservedPrefix + "tended"
	// annotationRan pairs each Job that has been started with its run, since a Job with a time to live leaves no trace.
	annotationRan = provider.ReservedPrefix + "ran"
	// annotationNear pairs companions with the machines that they prefer.
	annotationNear = provider.ReservedPrefix + "near"
)

// writeNotes changes those of a record's notes that differ, and removes the empty ones.
func (c *connection) writeNotes(ctx context.Context, record metav1.Object, notes map[string]string) error {
	changed := map[string]*string{}
	for key, value := range notes {
		if record.GetAnnotations()[key] != value {
			if changed[key] = &value; value == "" {
				changed[key] = nil
			}
		}
	}
	if len(changed) == 0 {
		return nil
	}
	patch, _ := json.Marshal(map[string]any{"metadata": map[string]any{"annotations": changed}})
	updated, err := apierr.Fetch(ctx, func() (*corev1.ConfigMap, error) {
		return c.configMaps().Patch(ctx, record.GetName(), types.MergePatchType, patch, metav1.PatchOptions{})
	})
	if err == nil {
		record.SetAnnotations(updated.Annotations)
	}
	return apierr.Wrap(err, "updating the record")
}

func fingerprint(objects ...[]*apply.Object) string {
	var texts []string
	for _, object := range slices.Concat(objects...) {
		if !object.CreateOnly {
			text, _ := object.MarshalJSON()
			texts = append(texts, string(text))
		}
	}
	if len(texts) == 0 {
		return ""
	}
	return names.Hash(texts...)
}

// formatPairs writes KEY=VALUE,… Its keys and values are names, which have neither sign.
func formatPairs(pairs map[string]string) string {
	var entries []string
	for _, key := range slices.Sorted(maps.Keys(pairs)) {
		entries = append(entries, key+"="+pairs[key])
	}
	return strings.Join(entries, ",")
}

func parsePairs(text string) map[string]string {
	pairs := map[string]string{}
	for entry := range strings.SplitSeq(text, ",") {
		if key, value, found := strings.Cut(entry, "="); found {
			pairs[key] = value
		}
	}
	return pairs
}
