package kubernetes

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podscale/podscale/internal/pause"
	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/apply"
	"github.com/podscale/podscale/provider/kubernetes/internal/names"
)

// overdue is how long after the end of its grace period a pod counts as stuck.
const overdue = 5 * time.Second

// sweep is one teardown under way.
type sweep struct {
	*podProvider
	c *connection
	// known are the kinds that the cluster is known to have. Not being allowed to list another is no error.
	known []apply.Kind
	provider.TeardownOptions

	mu      sync.Mutex
	changes []provider.Change
}

// Teardown deletes the record last, so that a teardown that was cut short can be found and run again.
func (p *podProvider) Teardown(ctx context.Context, options provider.TeardownOptions) ([]provider.Change, error) {
	c, err := p.open()
	if err != nil {
		return nil, err
	}
	s := &sweep{podProvider: p, c: c, known: []apply.Kind{apply.Pod}, TeardownOptions: options}
	record, err := p.optionalRecord(ctx, c)
	if record != nil {
		s.known = apply.Union(s.known, apply.ParseKinds(record.Annotations[annotationKinds]))
	} else if err != nil {
		return nil, err
	}
	// Pods go before the accounts, secrets and services that they use while they stop. One that is stuck does not hold those up.
	kinds := apply.Union(s.known, apply.Kinds)
	if !options.Volumes {
		kinds = slices.DeleteFunc(kinds, func(kind apply.Kind) bool { return kind == apply.Volume })
	}
	if err = s.removeAll(ctx, kinds[:slices.Index(kinds, apply.Pod)+1], true); ctx.Err() == nil {
		err = s.removeAll(ctx, kinds, false) // it meets any failure of the first round again
	}
	if err == nil && record != nil && record.Annotations[annotationObject] != "" {
		err = s.removeOperatorsPods(ctx, record.Annotations[annotationObject])
	}
	if err != nil {
		return s.changes, err
	}
	// Events expire by themselves, so the right to delete them is optional.
	_ = c.typed.CoreV1().Events(c.namespace).DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{LabelSelector: p.cluster.Selector()})
	if record != nil {
		err = s.delete(ctx, apply.ConfigMap, &record.ObjectMeta)
	}
	return append(s.changes, s.kept(ctx)...), err
}

// kept names the stored data that is left, as far as it may be listed.
func (s *sweep) kept(ctx context.Context) (changes []provider.Change) {
	for _, kind := range []apply.Kind{apply.Claim, apply.Volume} {
		left, _ := s.c.applier.Owned(ctx, kind, "")
		for _, object := range left {
			changes = append(changes, provider.Change{Kind: kind.Name, Name: object.Name, Action: provider.Kept})
		}
	}
	return changes
}

// removeAll deletes the cluster's objects of some kinds, and waits until none is left, or none but the overdue.
func (s *sweep) removeAll(ctx context.Context, kinds []apply.Kind, leaveOverdue bool) error {
	var errs []error
	var left, leftBefore []string
	for delay := 50 * time.Millisecond; ; delay = min(2*delay, time.Second) {
		left, leftBefore = nil, left
		kinds = slices.DeleteFunc(slices.Clone(kinds), func(kind apply.Kind) bool {
			found, err := s.remove(ctx, kind, leaveOverdue)
			if err != nil {
				errs = append(errs, err)
				return true
			}
			left = append(left, found...)
			return len(found) == 0
		})
		if ctx.Err() != nil && len(left) == 0 { // the last look was cut short
			left = leftBefore
		}
		if len(left) == 0 {
			return errors.Join(errs...)
		}
		if !pause.For(ctx, delay) {
			return provider.Errorf(ctx.Err(), "%d objects have not gone yet, such as %s; a finalizer or a lost machine may hold them",
				len(left), strings.Join(left[:min(3, len(left))], ", "))
		}
	}
}

// remove deletes the cluster's objects of a kind, and names those that it found.
func (s *sweep) remove(ctx context.Context, kind apply.Kind, leaveOverdue bool) ([]string, error) {
	selector := "," + names.LabelComponent + "!=" + componentRecord
	if kind == apply.Claim && !s.Volumes { // any but a node's own holds data, also one to which an operator has copied the labels
		selector = "," + names.LabelNode
	}
	owned, err := s.c.applier.Owned(ctx, kind, selector)
	if errors.Is(err, provider.ErrDenied) && !slices.Contains(s.known, kind) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	var found []string
	for _, object := range owned {
		if due := object.DeletionTimestamp; !leaveOverdue || due == nil || time.Since(due.Time) < overdue {
			found = append(found, kind.Describe(object.Name))
		}
	}
	if err = s.deleteEach(ctx, kind, owned); kind == apply.ReplicaSet && errors.Is(err, provider.ErrDenied) {
		return nil, nil // garbage collection does it, only later
	}
	return found, err
}

func (s *sweep) deleteEach(ctx context.Context, kind apply.Kind, objects []metav1.PartialObjectMetadata) error {
	return s.inParallel(ctx, len(objects), nil, func(i int) error {
		if objects[i].DeletionTimestamp != nil {
			return nil
		}
		return s.delete(ctx, kind, &objects[i].ObjectMeta)
	})
}

func (s *sweep) delete(ctx context.Context, kind apply.Kind, object *metav1.ObjectMeta) error {
	if err := s.c.applier.Delete(ctx, kind, object.Name, object.UID); err != nil {
		return err
	}
	if cache := s.startedCache(); cache != nil && kind == apply.Pod {
		cache.MarkDeleted(object.Name, object.UID)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if kind != apply.ReplicaSet || slices.Contains(s.known, kind) {
		s.changes = append(s.changes, provider.Change{Kind: kind.Name, Name: object.Name, Action: provider.Deleted})
	}
	return nil
}
