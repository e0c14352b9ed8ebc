package kubeapi

import (
	"context"
	"net/http"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
)

// Resource is the client for objects of type T, whose list has type L. Its methods are those of client-go's typed
// clients. As there, a call that fails returns an empty object beside the error.
type Resource[T, L any] interface {
	Get(ctx context.Context, name string, options metav1.GetOptions) (T, error)
	List(ctx context.Context, options metav1.ListOptions) (L, error)
	Watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error)
	Create(ctx context.Context, object T, options metav1.CreateOptions) (T, error)
	Update(ctx context.Context, object T, options metav1.UpdateOptions) (T, error)
	Patch(
		ctx context.Context, name string, kind types.PatchType, patch []byte, options metav1.PatchOptions,
		subresources ...string,
	) (T, error)
	Delete(ctx context.Context, name string, options metav1.DeleteOptions) error
	DeleteCollection(ctx context.Context, options metav1.DeleteOptions, which metav1.ListOptions) error
}

type namedObject interface {
	runtime.Object
	GetName() string
}

type resource[T namedObject, L runtime.Object] struct {
	client rest.Interface
	name   string
	// namespace is empty for a cluster-wide kind, and for all namespaces.
	namespace string
	newObject func() T
	newList   func() L
}

func newResource[Object, List any, T interface {
	*Object
	namedObject
}, L interface {
	*List
	runtime.Object
}](client rest.Interface, name, namespace string) Resource[T, L] {
	return &resource[T, L]{
		client:    client,
		name:      name,
		namespace: namespace,
		newObject: func() T { return new(Object) },
		newList:   func() L { return new(List) },
	}
}

func (r *resource[T, L]) Get(ctx context.Context, name string, options metav1.GetOptions) (T, error) {
	return r.send(ctx, r.request(http.MethodGet).Name(name), &options)
}

func (r *resource[T, L]) List(ctx context.Context, options metav1.ListOptions) (L, error) {
	list := r.newList()
	err := r.listRequest(http.MethodGet, options).Do(ctx).Into(list)
	return list, err
}

func (r *resource[T, L]) Watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	options.Watch = true
	return r.listRequest(http.MethodGet, options).Watch(ctx)
}

func (r *resource[T, L]) Create(ctx context.Context, object T, options metav1.CreateOptions) (T, error) {
	return r.send(ctx, r.request(http.MethodPost).Body(object), &options)
}

func (r *resource[T, L]) Update(ctx context.Context, object T, options metav1.UpdateOptions) (T, error) {
	return r.send(ctx, r.request(http.MethodPut).Name(object.GetName()).Body(object), &options)
}

func (r *resource[T, L]) Patch(
	ctx context.Context, name string, kind types.PatchType, patch []byte, options metav1.PatchOptions,
	subresources ...string,
) (T, error) {
	request := r.request(http.MethodPatch).Name(name).SubResource(subresources...)
	return r.send(ctx, request.SetHeader("Content-Type", string(kind)).Body(patch), &options)
}

func (r *resource[T, L]) Delete(ctx context.Context, name string, options metav1.DeleteOptions) error {
	return r.request(http.MethodDelete).Name(name).Body(&options).Do(ctx).Error()
}

func (r *resource[T, L]) DeleteCollection(
	ctx context.Context, options metav1.DeleteOptions, which metav1.ListOptions,
) error {
	return r.listRequest(http.MethodDelete, which).Body(&options).Do(ctx).Error()
}

func (r *resource[T, L]) request(method string) *rest.Request {
	return r.client.Verb(method).NamespaceIfScoped(r.namespace, r.namespace != "").Resource(r.name)
}

func (r *resource[T, L]) listRequest(method string, options metav1.ListOptions) *rest.Request {
	var timeout time.Duration
	if options.TimeoutSeconds != nil {
		timeout = time.Duration(*options.TimeoutSeconds) * time.Second
	}
	return r.request(method).VersionedParams(&options, ParameterCodec).Timeout(timeout)
}

// send makes a request whose response is one object.
func (r *resource[T, L]) send(ctx context.Context, request *rest.Request, options runtime.Object) (T, error) {
	object := r.newObject()
	err := request.VersionedParams(options, ParameterCodec).Do(ctx).Into(object)
	return object, err
}
