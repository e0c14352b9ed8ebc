package lifecycle

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/apply"
	"github.com/podscale/podscale/provider/kubernetes/internal/backend"
	"github.com/podscale/podscale/provider/kubernetes/internal/desired"
	"github.com/podscale/podscale/provider/kubernetes/internal/kube"
	"github.com/podscale/podscale/provider/kubernetes/internal/store"
	"github.com/podscale/podscale/provider/kubernetes/internal/workload"
)

// serviceChecksAfterLaunch covers a minute at the host's pace, in which new workers join.
const serviceChecksAfterLaunch = 12

var errOtherSpec = provider.Errorf(provider.ErrConflict, "the cluster has been brought up from another spec")

// Restorer undoes what others have changed or deleted among a cluster's restorable objects.
type Restorer struct {
	connector *kube.Connector
	builder   desired.Builder
	store     *store.Store
	nodes     *backend.Nodes
	// unfinishedJobs has, as keys, the names of the Jobs that had not finished when Restore last saw them.
	unfinishedJobs sync.Map
	// serviceChecksLeft counts the calls that are still to look at the head's Service.
	serviceChecksLeft atomic.Int32
}

// NewRestorer returns the restorer of the connector's cluster.
func NewRestorer(
	connector *kube.Connector, builder desired.Builder, store *store.Store, nodes *backend.Nodes,
) *Restorer {
	return &Restorer{connector: connector, builder: builder, store: store, nodes: nodes}
}

// Restore implements [provider.Companions].
func (r *Restorer) Restore(ctx context.Context, spec provider.Spec) ([]provider.Change, error) {
	client, err := r.connector.ForCluster()
	if err != nil {
		return nil, err
	}
	secrets, secretsErr := r.store.RestoreToken(ctx, client)
	for _, component := range desired.ProtectingComponents(spec) {
		restored, err := r.store.RestoreSecret(ctx, client, component)
		secrets = append(secrets, restored...)
		secretsErr = errors.Join(secretsErr, err)
	}
	service, serviceErr := r.restoreHeadService(ctx, client, spec)
	declared, err := r.restoreDeclared(ctx, spec)
	return slices.Concat(secrets, service, declared), errors.Join(secretsErr, serviceErr, err)
}

// restoreHeadService makes the head's Service again if someone has deleted it, since no worker could join without it.
// It looks only for a while after a launch, so that an idle cluster costs no request.
func (r *Restorer) restoreHeadService(
	ctx context.Context, client *kube.Client, spec provider.Spec,
) ([]provider.Change, error) {
	hasHead := slices.ContainsFunc(spec.Templates, func(t provider.Template) bool { return t.Role == provider.Head })
	if r.nodes.TakeCreated() {
		r.serviceChecksLeft.Store(serviceChecksAfterLaunch)
	}
	if !hasHead || r.serviceChecksLeft.Load() <= 0 {
		return nil, nil
	}
	r.serviceChecksLeft.Add(-1)
	// Any other failure is left alone, since the Role that an older podscale made does not allow this read.
	if _, err := client.Get(ctx, apply.Service, client.Cluster.Head()); !apierrors.IsNotFound(err) {
		return nil, nil
	}
	state, err := r.builder.Build(spec)
	if err != nil || state.HeadService() == nil {
		return nil, err
	}
	record, err := store.GetRecord(ctx, client)
	if err != nil {
		return nil, err
	}
	service := state.HeadService()
	service.SetOwnerReferences(apply.OwnedBy(apply.ConfigMap, record))
	change, _, err := client.Applier.Apply(ctx, service)
	if err != nil || change.Action != provider.Created {
		return nil, err
	}
	return []provider.Change{change}, nil
}

// restoreDeclared restores the companions and the manifests.
func (r *Restorer) restoreDeclared(ctx context.Context, spec provider.Spec) ([]provider.Change, error) {
	if !r.builder.MayHaveRestorableObjects(spec) {
		return nil, nil
	}
	client, state, err := connectAndBuild(ctx, r.connector, r.builder, spec)
	if err != nil {
		return nil, err
	}
	record, err := store.GetRecord(ctx, client)
	if err != nil {
		return nil, err
	}
	loadAnnotations(state, record)
	objects := state.RestorableObjects()
	fingerprint := apply.Fingerprint(objects)
	if record.Annotations[store.AnnotationRestorable] != fingerprint {
		return nil, nil
	}
	setOwners(objects, apply.OwnedBy(apply.ConfigMap, record))

	// What looks like drift may be the work of a bootstrap or a teardown that has begun since the record was read.
	applier := client.Applier
	applier.BeforeWrite = func(ctx context.Context) error { return checkSameSpec(ctx, client, fingerprint) }

	var changes []provider.Change
	var errs []error
	for _, object := range objects {
		change, err := r.restoreObject(ctx, applier, object)
		if errors.Is(err, errOtherSpec) || ctx.Err() != nil {
			break
		}
		if err != nil {
			errs = append(errs, err)
		} else if change.Action == provider.Created || change.Action == provider.Changed {
			changes = append(changes, change)
		}
	}
	return changes, errors.Join(errs...)
}

// checkSameSpec fails with errOtherSpec unless the record still has this fingerprint of the restorable objects.
func checkSameSpec(ctx context.Context, client *kube.Client, fingerprint string) error {
	record, err := store.GetRecord(ctx, client)
	if errors.Is(err, provider.ErrNotFound) {
		return errOtherSpec
	}
	if err == nil && record.Annotations[store.AnnotationRestorable] != fingerprint {
		return errOtherSpec
	}
	return err
}

// restoreObject applies an object. It starts a missing Job again only if the Job was certainly interrupted: it was
// unfinished when last seen, and has no time to live that could explain its absence.
func (r *Restorer) restoreObject(
	ctx context.Context, applier apply.Applier, object *apply.Object,
) (provider.Change, error) {
	if object.Kind != apply.Job {
		change, _, err := applier.Apply(ctx, object)
		return change, err
	}
	_, wasUnfinished := r.unfinishedJobs.Load(object.GetName())
	object.SkipIfMissing = desired.HasTTL(object) || !wasUnfinished
	change, live, err := applier.Apply(ctx, object)
	if live == nil {
		return change, err
	}
	if workload.JobHasFinished(live) {
		r.unfinishedJobs.Delete(object.GetName())
	} else {
		r.unfinishedJobs.Store(object.GetName(), true)
	}
	return change, err
}
