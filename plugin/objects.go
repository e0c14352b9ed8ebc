package plugin

import (
	"context"

	"github.com/podscale/podscale/plugin/internal/wire"
	"github.com/podscale/podscale/provider"
)

func toRef(ref provider.ObjectRef) *wire.ObjectRef {
	return &wire.ObjectRef{Kind: ref.Kind, Name: ref.Name}
}

func fromRef(ref *wire.ObjectRef) provider.ObjectRef {
	return provider.ObjectRef{Kind: ref.GetKind(), Name: ref.GetName()}
}

func toObject(o provider.Object) *wire.Object {
	return &wire.Object{Ref: toRef(o.ObjectRef), Created: toTime(o.Created), State: o.State, Body: o.Body}
}

func fromObject(o *wire.Object) provider.Object {
	return provider.Object{
		ObjectRef: fromRef(o.GetRef()),
		Created:   fromTime(o.GetCreated()),
		State:     o.GetState(),
		Body:      o.GetBody(),
	}
}

func (s *server) ApplyObjects(ctx context.Context, r *wire.ObjectRequest) (*wire.Changes, error) {
	return toChanges(s.provider.ApplyObjects(ctx, r.Manifests, provider.ObjectOptions{Wait: r.Wait})), nil
}

func (c *client) ApplyObjects(
	ctx context.Context, manifests []byte, options provider.ObjectOptions,
) ([]provider.Change, error) {
	request := &wire.ObjectRequest{Manifests: manifests, Wait: options.Wait}
	return fromChanges(call(ctx, c, bulkTimeout, stub.ApplyObjects, request))
}

func (s *server) GetObject(ctx context.Context, r *wire.ObjectRequest) (*wire.Object, error) {
	object, err := s.provider.GetObject(ctx, fromRef(r.Ref))
	return toObject(object), err
}

func (c *client) GetObject(ctx context.Context, ref provider.ObjectRef) (provider.Object, error) {
	object, err := call(ctx, c, quickTimeout, stub.GetObject, &wire.ObjectRequest{Ref: toRef(ref)})
	return fromObject(object), err
}

func (s *server) ListObjects(ctx context.Context, r *wire.ObjectRequest) (*wire.Objects, error) {
	objects, err := s.provider.ListObjects(ctx, r.GetRef().GetKind(), r.Selector)
	return &wire.Objects{Objects: convertAll(objects, toObject)}, err
}

func (c *client) ListObjects(ctx context.Context, kind, selector string) ([]provider.Object, error) {
	request := &wire.ObjectRequest{Ref: &wire.ObjectRef{Kind: kind}, Selector: selector}
	objects, err := call(ctx, c, quickTimeout, stub.ListObjects, request)
	return convertAll(objects.GetObjects(), fromObject), err
}

func (s *server) ScaleObject(ctx context.Context, r *wire.ObjectRequest) (*empty, error) {
	options := provider.ObjectOptions{Wait: r.Wait}
	return nil, s.provider.ScaleObject(ctx, fromRef(r.Ref), r.Group, int(r.Replicas), options)
}

func (c *client) ScaleObject(
	ctx context.Context, ref provider.ObjectRef, group string, replicas int, options provider.ObjectOptions,
) error {
	request := &wire.ObjectRequest{Ref: toRef(ref), Group: group, Replicas: int64(replicas), Wait: options.Wait}
	_, err := call(ctx, c, bulkTimeout, stub.ScaleObject, request)
	return err
}

func (s *server) DeleteObject(ctx context.Context, r *wire.ObjectRequest) (*empty, error) {
	return nil, s.provider.DeleteObject(ctx, fromRef(r.Ref), provider.ObjectOptions{Wait: r.Wait})
}

func (c *client) DeleteObject(ctx context.Context, ref provider.ObjectRef, options provider.ObjectOptions) error {
	_, err := call(ctx, c, bulkTimeout, stub.DeleteObject, &wire.ObjectRequest{Ref: toRef(ref), Wait: options.Wait})
	return err
}
