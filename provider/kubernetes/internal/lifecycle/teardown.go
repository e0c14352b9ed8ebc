package lifecycle

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/podscale/podscale/internal/pause"
	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/apply"
	"github.com/podscale/podscale/provider/kubernetes/internal/backend"
	"github.com/podscale/podscale/provider/kubernetes/internal/kube"
	"github.com/podscale/podscale/provider/kubernetes/internal/names"
	"github.com/podscale/podscale/provider/kubernetes/internal/programstore"
	"github.com/podscale/podscale/provider/kubernetes/internal/queueapi"
	"github.com/podscale/podscale/provider/kubernetes/internal/store"
)

// stuckAfter is how long after the end of its grace period a terminating object counts as stuck.
const stuckAfter = 5 * time.Second

// Teardown implements [provider.Lifecycle]. It deletes the record last, so that a cluster whose teardown was
// interrupted can still be found and torn down again.
func (m *Manager) Teardown(ctx context.Context, options provider.TeardownOptions) ([]provider.Change, error) {
	client, err := m.connector.ForCluster()
	if err != nil {
		return nil, err
	}
	record, err := store.AwaitNoChange(ctx, client)
	if err != nil && !errors.Is(err, provider.ErrDenied) { // Rights on pods alone are enough to remove those.
		return nil, err
	}
	if fence, fenced := provider.FenceOf(ctx); fenced && record != nil && string(record.UID) != fence.Incarnation {
		return nil, broughtUpMeanwhile(client)
	}
	t := &teardown{
		client:        client,
		deleteVolumes: options.Volumes,
		knownKinds:    []apply.Kind{apply.Pod},
		podDeleted:    m.backend.MarkDeleted,
	}
	if record != nil {
		t.incarnation = record.UID
		t.knownKinds = apply.Union(t.knownKinds, apply.ParseKinds(record.Annotations[store.AnnotationKinds]))
	}

	err = t.deleteObjects(ctx)
	if err == nil && record != nil {
		driver := m.drivers(client, backend.RecordedMode(client.Cluster, record))
		err = driver.Cleanup(ctx, func(pods []metav1.PartialObjectMetadata) error {
			return t.deleteEach(ctx, apply.Pod, pods)
		})
	}
	if err != nil {
		return t.changes, err
	}
	queueapi.AwaitWorkloadsGone(ctx, client, t.workloads)
	// The evidence is still there if the user may not list Secrets. Failing this too, it goes with its owner.
	if evidence, _ := store.GetEvidence(ctx, client); evidence != nil {
		if err := t.checkOwners(ctx, []metav1.PartialObjectMetadata{{ObjectMeta: evidence.ObjectMeta}}); err != nil {
			return t.changes, err
		}
		_ = t.delete(ctx, apply.Secret, &evidence.ObjectMeta)
	}
	// Events expire by themselves, so the right to delete them is optional.
	ownEvents := metav1.ListOptions{LabelSelector: client.Cluster.Selector()}
	_ = client.Events().DeleteCollection(ctx, metav1.DeleteOptions{}, ownEvents)
	endings := store.RemoveEndings(ctx, client)
	if record != nil {
		// Failing this, the garbage collector removes the programs.
		_ = programstore.Store{Client: client, Record: record}.Release(ctx, nil)
		err = t.delete(ctx, apply.ConfigMap, &record.ObjectMeta)
	}
	return slices.Concat(t.changes, endings, keptData(ctx, client)), err
}

// keptData lists the stored data that is left, as far as the user may list it.
func keptData(ctx context.Context, client *kube.Client) []provider.Change {
	var changes []provider.Change
	for _, kind := range []apply.Kind{apply.Claim, apply.Volume} {
		kept, _ := client.Applier.Owned(ctx, kind, "")
		for _, object := range kept {
			changes = append(changes, provider.Change{Kind: kind.Name, Name: object.Name, Action: provider.Kept})
		}
	}
	return changes
}

// teardown deletes objects for one call of Teardown, and collects the changes.
type teardown struct {
	client        *kube.Client
	deleteVolumes bool
	// incarnation is the UID of the record, or empty if there was none.
	incarnation types.UID
	// knownKinds are the kinds that the cluster is known to have. Being forbidden to list any other is not an error.
	knownKinds []apply.Kind
	// onlyLabeled, if set, is a label selector for the objects to delete.
	onlyLabeled string
	podDeleted  func(name string, uid types.UID)

	// workloads has the keys of the Workloads that Kueue had for the pods.
	workloads map[string]bool

	mu      sync.Mutex
	changes []provider.Change
}

// deleteObjects deletes everything but the record, and waits until it is gone.
func (t *teardown) deleteObjects(ctx context.Context) error {
	kinds := apply.Union(t.knownKinds, apply.Kinds)
	if !t.deleteVolumes {
		kinds = slices.DeleteFunc(kinds, func(kind apply.Kind) bool { return kind == apply.Volume })
	}
	// Pods, and what creates pods, go before the accounts, Secrets and Services that a pod uses while it stops.
	// A pod that is stuck does not hold those up.
	upToPods := kinds[:slices.Index(kinds, apply.Pod)+1]
	err := t.deleteAndWait(ctx, upToPods, isStuck)
	if ctx.Err() != nil || errors.Is(err, provider.ErrConflict) {
		return err
	}
	// The second round covers the first round's kinds too, so it runs into any lasting failure again.
	return t.deleteAndWait(ctx, kinds, func(metav1.Object) bool { return false })
}

func isStuck(object metav1.Object) bool {
	deadline := object.GetDeletionTimestamp()
	return deadline != nil && time.Since(deadline.Time) >= stuckAfter
}

// deleteAndWait deletes the cluster's objects of some kinds, and waits until they are gone, except those for
// which ignore returns true. It gives up on a kind at its first error, and carries on with the others.
func (t *teardown) deleteAndWait(ctx context.Context, kinds []apply.Kind, ignore func(metav1.Object) bool) error {
	var errs []error
	var previous []string
	for delay := 50 * time.Millisecond; ; delay = min(2*delay, time.Second) {
		var remaining []string
		var remainingKinds []apply.Kind
		for _, kind := range kinds {
			found, err := t.deleteKind(ctx, kind, ignore)
			if errors.Is(err, provider.ErrConflict) {
				return err
			}
			if err != nil {
				errs = append(errs, err)
			} else if len(found) > 0 {
				remaining = append(remaining, found...)
				remainingKinds = append(remainingKinds, kind)
			}
		}
		// If ctx interrupted the lists, the previous round's result is the best that is known.
		if ctx.Err() != nil && len(remaining) == 0 {
			remaining = previous
		}
		if len(remaining) == 0 {
			return errors.Join(errs...)
		}
		if !pause.For(ctx, delay) {
			return provider.Errorf(ctx.Err(),
				"%d objects have not gone yet, such as %s; a finalizer or a lost machine may hold them",
				len(remaining), strings.Join(remaining[:min(3, len(remaining))], ", "))
		}
		kinds = remainingKinds
		previous = remaining
	}
}

// deleteKind deletes the cluster's objects of one kind, and returns KIND/NAME for each that is to be waited for.
func (t *teardown) deleteKind(ctx context.Context, kind apply.Kind, ignore func(metav1.Object) bool) ([]string, error) {
	selector := cmp.Or(t.onlyLabeled, names.LabelComponent+"!="+names.ComponentRecord)
	// Without --volumes, only the nodes' own claims go. Any other claim with the cluster's label may hold user data.
	if kind == apply.Claim && !t.deleteVolumes {
		selector = names.LabelNode
	}
	owned, err := t.client.Applier.Owned(ctx, kind, selector)
	if errors.Is(err, provider.ErrDenied) && !slices.Contains(t.knownKinds, kind) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	var found []string
	for i := range owned {
		if !ignore(&owned[i]) {
			found = append(found, kind.Describe(owned[i].Name))
		}
	}
	if kind == apply.Pod {
		t.freeQueuedPods(ctx, owned)
	}
	err = t.deleteEach(ctx, kind, owned)
	if kind == apply.ReplicaSet && errors.Is(err, provider.ErrDenied) {
		return nil, nil // The garbage collector deletes a Deployment's ReplicaSets too, only later.
	}
	return found, err
}

// deleteEach deletes, in parallel, those of the objects that are not terminating yet.
func (t *teardown) deleteEach(ctx context.Context, kind apply.Kind, objects []metav1.PartialObjectMetadata) error {
	if err := t.checkOwners(ctx, objects); err != nil {
		return err
	}
	return t.client.Writes.Each(ctx, len(objects), func(i int) error {
		if objects[i].DeletionTimestamp != nil {
			return nil
		}
		return t.delete(ctx, kind, &objects[i].ObjectMeta)
	})
}

// checkOwners fails if objects that were just listed may be those of a cluster that has come up since the teardown
// began. Such a cluster's record is older than its objects, so it is enough to look for the record after the list.
func (t *teardown) checkOwners(ctx context.Context, objects []metav1.PartialObjectMetadata) error {
	inDoubt := func(object metav1.PartialObjectMetadata) bool {
		owner := metav1.GetControllerOf(&object)
		return object.DeletionTimestamp == nil && (owner == nil || owner.UID != t.incarnation)
	}
	if !slices.ContainsFunc(objects, inDoubt) {
		return nil
	}
	record, err := store.GetAnyRecord(ctx, t.client)
	switch {
	case record != nil && record.UID != t.incarnation:
		return broughtUpMeanwhile(t.client)
	case errors.Is(err, provider.ErrDenied):
		return nil
	}
	return err
}

func broughtUpMeanwhile(client *kube.Client) error {
	return provider.Errorf(provider.ErrConflict,
		"an `up` has made cluster %s since this `down` began, so it stays; run `down` again to remove it",
		client.Cluster)
}

func (t *teardown) delete(ctx context.Context, kind apply.Kind, object *metav1.ObjectMeta) error {
	if err := t.client.Applier.Delete(ctx, kind, object.Name, object.UID); err != nil {
		return err
	}
	if kind == apply.Pod {
		t.podDeleted(object.Name, object.UID)
	}
	// A ReplicaSet is reported only if the cluster file declared some. Deployments created the others.
	if kind == apply.ReplicaSet && !slices.Contains(t.knownKinds, kind) {
		return nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.changes = append(t.changes, provider.Change{Kind: kind.Name, Name: object.Name, Action: provider.Deleted})
	return nil
}
