// Package kubeapi has the typed clients and the discovery calls that podscale uses, on top of client-go's REST client.
//
// client-go's clientset, typed clients and discovery client each link every API group and the OpenAPI models, which
// doubles the size of the plugin. Its gentype package links the OpenAPI models too, through its fakes.
package kubeapi

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"

	authorizationv1 "k8s.io/api/authorization/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/rest"
)

var (
	scheme = newScheme()
	codecs = serializer.NewCodecFactory(scheme)
	// ParameterCodec turns options, such as [corev1.PodExecOptions], into a URL's query.
	ParameterCodec = runtime.NewParameterCodec(scheme)
)

func newScheme() *runtime.Scheme {
	scheme := runtime.NewScheme()
	groups := runtime.NewSchemeBuilder(corev1.AddToScheme, coordinationv1.AddToScheme, authorizationv1.AddToScheme)
	utilruntime.Must(groups.AddToScheme(scheme))
	return scheme
}

type (
	// Pods is a client for pods.
	Pods = Resource[*corev1.Pod, *corev1.PodList]
	// ConfigMaps is a client for ConfigMaps.
	ConfigMaps = Resource[*corev1.ConfigMap, *corev1.ConfigMapList]
	// Events is a client for events.
	Events = Resource[*corev1.Event, *corev1.EventList]
	// Leases is a client for Leases.
	Leases = Resource[*coordinationv1.Lease, *coordinationv1.LeaseList]
)

// Clients reaches one API server.
type Clients struct {
	core, coordination, authorization rest.Interface
}

// New returns clients that send their requests through httpClient, in the content types that config names.
func New(config *rest.Config, httpClient *http.Client) (*Clients, error) {
	forGroup := func(path string, version schema.GroupVersion) (rest.Interface, error) {
		config := *config
		config.APIPath = path
		config.GroupVersion = &version
		config.NegotiatedSerializer = rest.CodecFactoryForGeneratedClient(scheme, codecs).WithoutConversion()
		return rest.RESTClientForConfigAndClient(&config, httpClient)
	}
	core, coreErr := forGroup("/api", corev1.SchemeGroupVersion)
	coordination, coordinationErr := forGroup("/apis", coordinationv1.SchemeGroupVersion)
	authorization, authorizationErr := forGroup("/apis", authorizationv1.SchemeGroupVersion)
	if err := errors.Join(coreErr, coordinationErr, authorizationErr); err != nil {
		return nil, err
	}
	return &Clients{core: core, coordination: coordination, authorization: authorization}, nil
}

// Pods returns the client for a namespace's pods.
func (c *Clients) Pods(namespace string) Pods {
	return newResource[corev1.Pod, corev1.PodList](c.core, "pods", namespace)
}

// ConfigMaps returns the client for a namespace's ConfigMaps.
func (c *Clients) ConfigMaps(namespace string) ConfigMaps {
	return newResource[corev1.ConfigMap, corev1.ConfigMapList](c.core, "configmaps", namespace)
}

// Events returns the client for a namespace's events.
func (c *Clients) Events(namespace string) Events {
	return newResource[corev1.Event, corev1.EventList](c.core, "events", namespace)
}

// Leases returns the client for a namespace's Leases.
func (c *Clients) Leases(namespace string) Leases {
	return newResource[coordinationv1.Lease, coordinationv1.LeaseList](c.coordination, "leases", namespace)
}

// Secrets returns the client for a namespace's Secrets.
func (c *Clients) Secrets(namespace string) Resource[*corev1.Secret, *corev1.SecretList] {
	return newResource[corev1.Secret, corev1.SecretList](c.core, "secrets", namespace)
}

// Claims returns the client for a namespace's PersistentVolumeClaims.
func (c *Clients) Claims(namespace string) Resource[*corev1.PersistentVolumeClaim, *corev1.PersistentVolumeClaimList] {
	const name = "persistentvolumeclaims"
	return newResource[corev1.PersistentVolumeClaim, corev1.PersistentVolumeClaimList](c.core, name, namespace)
}

// Namespaces returns the client for namespaces.
func (c *Clients) Namespaces() Resource[*corev1.Namespace, *corev1.NamespaceList] {
	return newResource[corev1.Namespace, corev1.NamespaceList](c.core, "namespaces", "")
}

// ReviewAccess asks whether the caller may do what the question describes.
func (c *Clients) ReviewAccess(
	ctx context.Context, question *authorizationv1.SelfSubjectAccessReview,
) (*authorizationv1.SelfSubjectAccessReview, error) {
	answer := &authorizationv1.SelfSubjectAccessReview{}
	err := c.authorization.Post().Resource("selfsubjectaccessreviews").Body(question).Do(ctx).Into(answer)
	return answer, err
}

// PodLog opens a container's log. The caller closes it.
func (c *Clients) PodLog(
	ctx context.Context, namespace, pod string, options *corev1.PodLogOptions,
) (io.ReadCloser, error) {
	request := c.core.Get().Namespace(namespace).Resource("pods").Name(pod).SubResource("log")
	return request.VersionedParams(options, ParameterCodec).Stream(ctx)
}

// PodURL returns the address of a pod's subresource, such as exec.
func (c *Clients) PodURL(namespace, pod, subresource string) *url.URL {
	return c.core.Post().Namespace(namespace).Resource("pods").Name(pod).SubResource(subresource).URL()
}
