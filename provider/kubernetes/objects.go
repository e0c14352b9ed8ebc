package kubernetes

import (
	"context"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/custom"
)

func (p *podProvider) objects() (custom.Client, error) {
	c, err := p.connect()
	if err != nil {
		return custom.Client{}, err
	}
	return custom.Client{Typed: c.typed, Dynamic: c.applier.Dynamic, Namespace: c.namespace}, nil
}

func (p *podProvider) ApplyObjects(ctx context.Context, manifests []byte, options provider.ObjectOptions) ([]provider.Change, error) {
	objects, err := p.objects()
	if err != nil {
		return nil, err
	}
	return objects.ApplyObjects(ctx, manifests, options)
}

func (p *podProvider) GetObject(ctx context.Context, ref provider.ObjectRef) (provider.Object, error) {
	objects, err := p.objects()
	if err != nil {
		return provider.Object{}, err
	}
	return objects.GetObject(ctx, ref)
}

func (p *podProvider) ListObjects(ctx context.Context, kind, selector string) ([]provider.Object, error) {
	objects, err := p.objects()
	if err != nil {
		return nil, err
	}
	return objects.ListObjects(ctx, kind, selector)
}

func (p *podProvider) ScaleObject(ctx context.Context, ref provider.ObjectRef, group string, replicas int, options provider.ObjectOptions) error {
	objects, err := p.objects()
	if err != nil {
		return err
	}
	return objects.ScaleObject(ctx, ref, group, replicas, options)
}

func (p *podProvider) DeleteObject(ctx context.Context, ref provider.ObjectRef, options provider.ObjectOptions) error {
	objects, err := p.objects()
	if err != nil {
		return err
	}
	return objects.DeleteObject(ctx, ref, options)
}
