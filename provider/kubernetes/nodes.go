package kubernetes

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/apierr"
	"github.com/podscale/podscale/provider/kubernetes/internal/apply"
	"github.com/podscale/podscale/provider/kubernetes/internal/podcache"
	"github.com/podscale/podscale/provider/kubernetes/internal/podnode"
)

func (p *podProvider) List(ctx context.Context, filter provider.Filter) ([]provider.Node, error) {
	_, cache, err := p.openCache(ctx)
	if err != nil {
		return nil, err
	} else if p.operated != nil {
		return p.operated.view(ctx, filter)
	}
	return cache.List(ctx, filter)
}

func (p *podProvider) Watch(ctx context.Context, notify func(provider.Event)) error {
	_, cache, err := p.openCache(ctx)
	if err != nil {
		return err
	} else if p.operated != nil {
		return p.operated.watch(ctx, notify)
	}
	return cache.Watch(ctx, notify)
}

func (p *podProvider) Get(ctx context.Context, id string) (provider.Node, error) {
	_, entry, err := p.find(ctx, id)
	if (err == nil || errors.Is(err, provider.ErrNotFound)) && p.operated != nil {
		return p.operated.get(ctx, id)
	} else if err != nil {
		return provider.Node{}, err
	}
	return entry.Copy(), nil
}

// find is the one way from an id to a pod, so that no call can reach one that is not the cluster's.
func (p *podProvider) find(ctx context.Context, id string) (*connection, *podcache.Entry, error) {
	c, cache, err := p.openCache(ctx)
	if err != nil {
		return nil, nil, err
	}
	if entry, err := cache.Lookup(ctx, id); entry != nil || err != nil {
		return c, entry, err
	}
	if len(validation.IsDNS1123Subdomain(id)) > 0 {
		return nil, nil, p.noSuchNode(id)
	}
	// Another process may have made it a moment ago.
	pod, err := apierr.Fetch(ctx, func() (*corev1.Pod, error) { return c.pods().Get(ctx, id, metav1.GetOptions{}) })
	if apierrors.IsNotFound(err) || err == nil && !p.asNode(pod) {
		return nil, nil, p.noSuchNode(id)
	} else if err != nil {
		return nil, nil, apierr.Wrap(err, "reading node %s", id)
	}
	return c, cache.RecordWrite(pod), nil
}

func (p *podProvider) noSuchNode(id string) error {
	return provider.Errorf(provider.ErrNotFound, "cluster %s has no node %q", p.cluster, id)
}

func (p *podProvider) Terminate(ctx context.Context, ids ...string) error {
	if _, _, err := p.openCache(ctx); err != nil {
		return err
	} else if p.operated != nil {
		return p.operated.terminate(ctx, ids)
	}
	return p.inParallel(ctx, len(ids), nil, func(i int) error {
		c, entry, err := p.find(ctx, ids[i])
		switch {
		case errors.Is(err, provider.ErrNotFound):
			return nil
		case err != nil || entry.Node.State == provider.Terminating:
			return err
		}
		return p.deletePod(ctx, c, ids[i], entry.UID)
	})
}

func (p *podProvider) deletePod(ctx context.Context, c *connection, name string, uid types.UID) error {
	err := c.applier.DeleteThrough(ctx, c.pods().Delete, apply.Pod, name, uid)
	if err == nil {
		p.cache.MarkDeleted(name, uid)
	}
	return err
}

func (p *podProvider) SetTags(ctx context.Context, id string, tags map[string]string) error {
	if err := cmp.Or(provider.CheckUserTags(tags), podnode.CheckTags(tags)); err != nil {
		return err
	}
	if err := p.slots.Acquire(ctx, 1); err != nil {
		return err
	}
	defer p.slots.Release(1)
	_, err := p.patchTags(ctx, id, tags)
	return err
}

// patchTags fails with a conflict if it would give a node to a second request.
func (p *podProvider) patchTags(ctx context.Context, id string, tags map[string]string) (*podcache.Entry, error) {
	c, entry, err := p.find(ctx, id)
	if err != nil || len(tags) == 0 {
		return entry, err
	}
	labels, annotations := podnode.TagPatch(tags)
	// The uid makes the patch fail on a later pod of the same name.
	metadata, worthRepeating := map[string]any{"uid": entry.UID, "labels": labels, "annotations": annotations}, apierr.IsTransientOrConflict
	if request := tags[provider.TagRequest]; request != "" {
		if cmp.Or(entry.Node.Tags[provider.TagRequest], request) != request {
			return nil, provider.Errorf(provider.ErrConflict, "node %s is another request's", id)
		}
		metadata["resourceVersion"], worthRepeating = entry.Version, apierr.IsTransient
	}
	patch, err := json.Marshal(map[string]any{"metadata": metadata})
	if err != nil {
		return nil, err
	}
	var pod *corev1.Pod
	err = apierr.Retry(ctx, worthRepeating, func() (err error) {
		pod, err = c.pods().Patch(ctx, id, types.MergePatchType, patch, metav1.PatchOptions{})
		return err
	})
	switch {
	case apierrors.IsNotFound(err), apierrors.IsInvalid(err) && strings.Contains(err.Error(), "metadata.uid"):
		return nil, p.noSuchNode(id)
	case err != nil:
		return nil, apierr.Wrap(err, "tagging node %s", id)
	case !p.asNode(pod):
		return nil, p.noSuchNode(id)
	}
	return p.cache.RecordWrite(pod), nil
}
