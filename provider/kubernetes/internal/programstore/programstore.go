// Package programstore keeps podscale's own programs in ConfigMaps that the clusters of a namespace share.
//
// The record of each cluster that runs them is one of their owners, so Kubernetes removes them with the last.
package programstore

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/apierr"
	"github.com/podscale/podscale/provider/kubernetes/internal/apply"
	"github.com/podscale/podscale/provider/kubernetes/internal/kube"
	"github.com/podscale/podscale/provider/kubernetes/internal/names"
	"github.com/podscale/podscale/provider/kubernetes/internal/podshape"
)

// Annotation is on a record, and lists the programs that the cluster's autoscaler runs.
const Annotation = provider.ReservedPrefix + "programs"

// Format returns the value of [Annotation], which is empty for no programs.
func Format(programs []podshape.Programs) string {
	if len(programs) == 0 {
		return ""
	}
	text, _ := json.Marshal(programs)
	return string(text)
}

// Of returns the programs that a record lists.
func Of(record metav1.Object) (programs []podshape.Programs) {
	_ = json.Unmarshal([]byte(record.GetAnnotations()[Annotation]), &programs)
	return programs
}

// Store acts for one cluster.
type Store struct {
	Client *kube.Client
	// Record is the cluster's record. In a dry run it may have no UID.
	Record metav1.Object
}

func (s Store) list(ctx context.Context) (map[string]metav1.ObjectMeta, error) {
	found, err := s.Client.Applier.Matching(ctx, apply.ConfigMap, names.LabelComponent+"="+podshape.ProgramsComponent)
	parts := map[string]metav1.ObjectMeta{}
	for _, part := range found {
		parts[part.Name] = part.ObjectMeta
	}
	return parts, err
}

func (s Store) isOwner(owner metav1.OwnerReference) bool { return owner.UID == s.Record.GetUID() }

// owners does not make the record the controller, since an object can have only one.
func (s Store) owners() []metav1.OwnerReference {
	owners := apply.OwnedBy(apply.ConfigMap, s.Record)
	owners[0].Controller = nil
	return owners
}

// Hold stores whatever is missing of some programs, and makes the cluster one of their owners.
// A dry run only submits the first part that is missing.
func (s Store) Hold(ctx context.Context, programs []podshape.Programs, dryRun bool) ([]provider.Change, error) {
	if len(programs) == 0 {
		return nil, nil
	}
	stored, err := s.list(ctx)
	if err != nil {
		return nil, err
	}
	var changes []provider.Change
	for _, p := range programs {
		partNames := p.PartNames()
		missing := slices.IndexFunc(partNames, func(name string) bool { return stored[name].UID == "" })
		change := provider.Change{Kind: apply.ConfigMap.Name, Name: p.Name() + "-*", Action: provider.Unchanged}
		if missing >= 0 {
			change.Action = provider.Created
		}
		if !dryRun {
			err = s.Client.Writes.Each(ctx, len(partNames), func(i int) error {
				return s.holdPart(ctx, p, i, stored[partNames[i]])
			})
		} else if missing >= 0 {
			err = s.tryPart(ctx, p, missing)
		}
		if err != nil {
			return changes, explain(err, p)
		}
		changes = append(changes, change)
	}
	return changes, nil
}

func explain(err error, p podshape.Programs) error {
	if errors.Is(err, provider.ErrUnavailable) || errors.Is(err, context.Canceled) {
		return err
	}
	return fmt.Errorf("podscale cannot store its programs, which take %d ConfigMaps and %d MB for %s: %w; "+
		"have the namespace allow that, or name an autoscaler_image, which needs none",
		len(p.PartNames()), p.Size/1e6, p.Architecture, err)
}

func (s Store) tryPart(ctx context.Context, p podshape.Programs, index int) error {
	err := s.create(ctx, p, index, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	if apierrors.IsAlreadyExists(err) { // Another cluster has just stored it.
		return nil
	}
	return apierr.Wrap(err, "trying configmap/%s", p.PartNames()[index])
}

// holdPart goes from creating to patching and back, since other clusters make and remove the same part at any time.
func (s Store) holdPart(ctx context.Context, p podshape.Programs, index int, listed metav1.ObjectMeta) error {
	if slices.ContainsFunc(listed.OwnerReferences, s.isOwner) {
		return nil
	}
	name := p.PartNames()[index]
	exists := listed.UID != ""
	mayPass := func(err error) bool {
		return apierr.IsTransientOrConflict(err) || apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err)
	}
	var createErr error
	err := apierr.Retry(ctx, mayPass, func() error {
		if exists {
			err := s.patchOwners(ctx, name, "", s.owners()[0])
			exists = !apierrors.IsNotFound(err)
			return err
		}
		createErr = s.create(ctx, p, index, metav1.CreateOptions{})
		if errors.Is(createErr, errNotAtHand) {
			return nil
		}
		exists = apierrors.IsAlreadyExists(createErr)
		return createErr
	})
	if errors.Is(createErr, errNotAtHand) {
		return createErr
	}
	return apierr.Wrap(err, "storing configmap/%s", name)
}

var errNotAtHand = provider.Errorf(provider.ErrNotFound,
	"someone has deleted a part of them, which `podscale up -d` stores again")

func (s Store) create(ctx context.Context, p podshape.Programs, index int, options metav1.CreateOptions) error {
	if p.Archive == nil {
		return errNotAtHand
	}
	part := &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{
			Name:   p.PartNames()[index],
			Labels: map[string]string{names.LabelComponent: podshape.ProgramsComponent},
		},
		Immutable:  new(true),
		BinaryData: map[string][]byte{podshape.PartKey: p.Part(index)},
	}
	if s.Record.GetUID() != "" {
		part.OwnerReferences = s.owners()
	}
	_, err := s.Client.ConfigMaps().Create(ctx, part, options)
	return err
}

// patchOwners merges one entry into a part's owners. With a version, it does so only to that version of the part.
func (s Store) patchOwners(ctx context.Context, name, version string, entry any) error {
	metadata := map[string]any{"ownerReferences": []any{entry}}
	if version != "" {
		metadata["resourceVersion"] = version
	}
	patch, _ := json.Marshal(map[string]any{"metadata": metadata})
	parts := s.Client.Applier.Metadata.Resource(apply.ConfigMap.GroupVersionResource).Namespace(s.Client.Namespace)
	_, err := parts.Patch(ctx, name, types.StrategicMergePatchType, patch, metav1.PatchOptions{})
	return err
}

// Release gives up the cluster's share in all programs but some, and deletes those that no other cluster has.
func (s Store) Release(ctx context.Context, keep []podshape.Programs) error {
	var kept []string
	for _, p := range keep {
		kept = append(kept, p.PartNames()...)
	}
	var listErr error
	err := apierr.Retry(ctx, apierr.IsTransientOrConflict, func() error {
		var stored map[string]metav1.ObjectMeta
		stored, listErr = s.list(ctx)
		for name, part := range stored {
			if slices.Contains(kept, name) || !slices.ContainsFunc(part.OwnerReferences, s.isOwner) {
				continue
			}
			if err := s.releasePart(ctx, part); err != nil && !apierrors.IsNotFound(err) {
				return err
			}
		}
		return nil
	})
	return errors.Join(listErr, apierr.Wrap(err, "removing podscale's stored programs"))
}

// releasePart writes only the version that was listed, so that it neither deletes a part that another cluster has just
// taken up, nor leaves one with no owner.
func (s Store) releasePart(ctx context.Context, part metav1.ObjectMeta) error {
	if len(part.OwnerReferences) > 1 {
		removal := map[string]any{"$patch": "delete", "uid": s.Record.GetUID()}
		return s.patchOwners(ctx, part.Name, part.ResourceVersion, removal)
	}
	return s.Client.ConfigMaps().Delete(ctx, part.Name, metav1.DeleteOptions{
		Preconditions: &metav1.Preconditions{UID: &part.UID, ResourceVersion: &part.ResourceVersion},
	})
}
