package kubernetes

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/apierr"
	"github.com/podscale/podscale/provider/kubernetes/internal/apply"
	"github.com/podscale/podscale/provider/kubernetes/internal/podcache"
	"github.com/podscale/podscale/provider/kubernetes/internal/podnode"
	"github.com/podscale/podscale/provider/kubernetes/internal/podshape"
)

// batch is one create request under way.
type batch struct {
	*podProvider
	c         *connection
	request   provider.CreateRequest
	blueprint *podshape.Blueprint
	owners    []metav1.OwnerReference
}

func (p *podProvider) Create(ctx context.Context, request provider.CreateRequest) ([]provider.Node, error) {
	b, err := p.newBatch(ctx, request)
	if err != nil || request.Count == 0 {
		return nil, err
	} else if p.operated != nil {
		return p.operated.create(ctx, b)
	}
	// A repeated request must not post what exists: a quota would refuse it before storage calls it a duplicate.
	entries := make([]*podcache.Entry, request.Count)
	var todo []int
	for index := range entries {
		name := p.cluster.Node(request.Template.Type, request.ID, index)
		if entries[index], err = p.cache.Lookup(ctx, name); err != nil {
			return nil, err
		}
		if entries[index] == nil || entries[index].Node.Alive() && len(b.blueprint.Attachments(name)) > 0 {
			todo = append(todo, index)
		}
	}
	// One goes first, so that a template or quota that refuses all costs one request.
	var failed atomic.Bool
	for _, wave := range [][]int{todo[:min(1, len(todo))], todo[min(1, len(todo)):]} {
		err = errors.Join(err, p.inParallel(ctx, len(wave), failed.Load, func(i int) (err error) {
			if entries[wave[i]], err = b.node(ctx, wave[i], entries[wave[i]]); err != nil {
				failed.Store(true)
			}
			return err
		}))
	}
	var nodes []provider.Node
	for _, entry := range entries {
		if entry != nil {
			nodes = append(nodes, entry.Copy())
		}
	}
	return nodes, err
}

func (p *podProvider) newBatch(ctx context.Context, request provider.CreateRequest) (*batch, error) {
	if err := errors.Join(request.Validate(), podnode.CheckTags(request.Tags)); err != nil {
		return nil, err
	}
	shaper, problems := p.shaper(request.Settings)
	blueprint, more := shaper.Blueprint(request.Template)
	if err := podshape.Err(slices.Concat(problems, more)); err != nil {
		return nil, err
	}
	c, _, err := p.openCache(ctx)
	if err != nil {
		return nil, err
	}
	b := &batch{podProvider: p, c: c, request: request, blueprint: blueprint}
	record, err := p.optionalRecord(ctx, c)
	if record != nil {
		b.owners = ownedBy(apply.ConfigMap, record)
	}
	return b, err
}

func ownedBy(kind apply.Kind, owner metav1.Object) []metav1.OwnerReference {
	return []metav1.OwnerReference{{
		APIVersion: kind.GroupVersion().String(), Kind: kind.Name, Name: owner.GetName(), UID: owner.GetUID(), Controller: new(true),
	}}
}

// node makes one node whole: its pod, unless that exists, and then its own objects.
func (b *batch) node(ctx context.Context, index int, entry *podcache.Entry) (*podcache.Entry, error) {
	repeated := entry != nil
	if !repeated {
		desired := b.blueprint.NodePod(b.request.ID, index, b.request.Tags)
		desired.OwnerReferences = b.owners
		pod, err := b.post(ctx, desired)
		if err != nil {
			return nil, err
		}
		entry = b.cache.RecordWrite(pod)
	}
	made, err := b.attach(ctx, entry)
	if err != nil && repeated && (ctx.Err() != nil || errors.Is(err, provider.ErrUnavailable)) { // it may well be whole, and at work
		return entry, provider.Errorf(provider.ErrIndeterminate, "%v", err)
	} else if err != nil {
		return b.undo(ctx, entry, made, err)
	}
	return entry, nil
}

// attach makes a node's own objects, and returns those that exist.
func (b *batch) attach(ctx context.Context, entry *podcache.Entry) (made []*apply.Object, err error) {
	pod := &metav1.ObjectMeta{Name: entry.Node.ID, UID: entry.UID}
	for _, typed := range b.blueprint.Attachments(pod.Name) {
		typed.SetOwnerReferences(ownedBy(apply.Pod, pod))
		object := apply.From(typed)
		object.CreateOnly, object.MustOwn = true, true
		_, live, err := b.c.applier.Apply(ctx, object)
		if err != nil {
			return made, err
		}
		made = append(made, &apply.Object{Kind: object.Kind, Unstructured: live})
	}
	return made, nil
}

// undo removes a node that could not be made whole. If that fails too, a repeat of the request settles it.
func (b *batch) undo(ctx context.Context, entry *podcache.Entry, made []*apply.Object, cause error) (*podcache.Entry, error) {
	ctx = context.WithoutCancel(ctx)
	if err := b.deletePod(ctx, b.c, entry.Node.ID, entry.UID); err != nil {
		return entry, provider.Errorf(provider.ErrIndeterminate, "%w; and then %w", cause, err)
	}
	for _, object := range made { // garbage collection would do it, but later
		_ = b.c.applier.Delete(ctx, object.Kind, object.GetName(), object.GetUID())
	}
	return nil, cause
}

// post creates a pod exactly once, whatever happens to the answers.
func (b *batch) post(ctx context.Context, desired *corev1.Pod) (pod *corev1.Pod, err error) {
	inDoubt := false
	err = apierr.Retry(ctx, apierr.IsTransientOrConflict, func() (err error) {
		if pod, err = b.c.pods().Create(ctx, desired, metav1.CreateOptions{}); err == nil {
			return nil
		}
		inDoubt = inDoubt || apierr.MayHaveSucceeded(err)
		if !inDoubt && !apierrors.IsAlreadyExists(err) && !apierr.OverQuota(err) {
			return err
		}
		found, lookErr := apierr.Fetch(ctx, func() (*corev1.Pod, error) { return b.c.pods().Get(ctx, desired.Name, metav1.GetOptions{}) })
		switch {
		case lookErr == nil && b.cluster.HasNode(found.Labels) && podnode.Tags(found)[provider.TagRequest] == b.request.ID:
			pod = found
			return nil
		case lookErr == nil, apierrors.IsNotFound(lookErr) && apierr.Refused(err):
			inDoubt = false
		case apierrors.IsAlreadyExists(err):
			inDoubt = true
		}
		return err
	})
	err = apierr.Wrap(err, "creating a node of type %s", b.request.Template.Type)
	if err != nil && inDoubt {
		return nil, provider.Errorf(provider.ErrIndeterminate, "%v (pod %s may or may not exist)", err, desired.Name)
	}
	return pod, err
}
