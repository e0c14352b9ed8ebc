package kube

import (
	"context"
	"errors"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/sirupsen/logrus"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/pager"
	"k8s.io/client-go/util/connrotation"
	"k8s.io/utils/clock"

	"github.com/podscale/podscale/internal/election"
	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/apierr"
	"github.com/podscale/podscale/provider/kubernetes/internal/apply"
	"github.com/podscale/podscale/provider/kubernetes/internal/kubeapi"
	"github.com/podscale/podscale/provider/kubernetes/internal/names"
)

const (
	// DialTimeout limits how long a TCP connection may take to open.
	DialTimeout = 5 * time.Second
	// RequestTimeout limits every request that is not a stream.
	RequestTimeout = 30 * time.Second
	// WatchTimeout is how long a watch of a single object lasts before it is reopened.
	WatchTimeout = 10 * time.Minute
)

// Client holds the API clients for one cluster in one namespace.
type Client struct {
	Cluster   names.Cluster
	Namespace string
	// InCluster is true if this process runs in a pod, and so may dial other pods directly.
	InCluster bool

	// Typed and Applier give each request a deadline of [RequestTimeout].
	Typed   *kubeapi.Clients
	Applier apply.Applier
	// Streaming and StreamingDynamic set no deadline. They are for watches and logs.
	Streaming        *kubeapi.Clients
	StreamingDynamic dynamic.Interface
	// Config is for exec and port-forward, which build their own transports.
	Config *rest.Config

	// Writes is shared by all calls that write many objects at once.
	Writes *WriteLimiter
	// Log takes warnings for the user.
	Log logrus.FieldLogger

	// Guard checks the fence of each write.
	Guard *election.Guard

	dialer    *connrotation.Dialer
	transport *transport
}

func newClient(target Target, cluster names.Cluster, log logrus.FieldLogger) (*Client, error) {
	if len(validation.IsDNS1123Label(target.Namespace)) > 0 {
		return nil, provider.Errorf(provider.ErrInvalid,
			"%q is not a namespace's name, which has lower-case letters, digits and '-'", target.Namespace)
	}
	config, err := target.restConfig()
	if err != nil {
		return nil, err
	}
	dialer := connrotation.NewDialer((&net.Dialer{Timeout: DialTimeout, KeepAlive: 30 * time.Second}).DialContext)
	config.Dial = dialer.DialContext
	// There is no client-side rate limit: WriteLimiter bounds the load, and client-go honours the server's 429.
	config.QPS = -1
	config.UserAgent = apply.Manager
	config.WarningHandler = &warningLogger{log: log}
	config.ContentType = runtime.ContentTypeProtobuf
	config.AcceptContentTypes = runtime.ContentTypeProtobuf + "," + runtime.ContentTypeJSON

	guarded := &transport{guard: &election.Guard{Clock: clock.RealClock{}}, closeConnections: dialer.CloseAll}
	guardedConfig := rest.CopyConfig(config)
	guardedConfig.Wrap(func(next http.RoundTripper) http.RoundTripper {
		guarded.next = next
		return guarded
	})
	withoutTimeout, err := rest.HTTPClientFor(guardedConfig)
	if err != nil {
		return nil, provider.Errorf(provider.ErrDenied, "using the kubeconfig's credentials: %w", err)
	}
	withTimeout := *withoutTimeout
	withTimeout.Timeout = RequestTimeout

	typed, typedErr := kubeapi.New(config, &withTimeout)
	streaming, streamingErr := kubeapi.New(config, withoutTimeout)
	dynamicClient, dynamicErr := dynamic.NewForConfigAndClient(config, &withTimeout)
	metadataClient, metadataErr := metadata.NewForConfigAndClient(config, &withTimeout)
	streamingDynamic, streamingDynamicErr := dynamic.NewForConfigAndClient(config, withoutTimeout)
	if err := errors.Join(typedErr, streamingErr, dynamicErr, metadataErr, streamingDynamicErr); err != nil {
		return nil, err
	}
	return &Client{
		Cluster:   cluster,
		Namespace: target.Namespace,
		InCluster: target.inCluster(),
		Typed:     typed,
		Applier: apply.Applier{
			Dynamic:   dynamicClient,
			Metadata:  metadataClient,
			Pods:      typed,
			Namespace: target.Namespace,
			Cluster:   cluster,
		},
		Streaming:        streaming,
		StreamingDynamic: streamingDynamic,
		Config:           config,
		Writes:           newWriteLimiter(maxWritesInFlight),
		Log:              log,
		Guard:            guarded.guard,
		dialer:           dialer,
		transport:        guarded,
	}, nil
}

// Pods returns the client for the namespace's pods.
func (c *Client) Pods() kubeapi.Pods { return c.Typed.Pods(c.Namespace) }

// ConfigMaps returns the client for the namespace's ConfigMaps.
func (c *Client) ConfigMaps() kubeapi.ConfigMaps {
	return c.Typed.ConfigMaps(c.Namespace)
}

// Leases returns the client for the namespace's Leases.
func (c *Client) Leases() kubeapi.Leases {
	return c.Typed.Leases(c.Namespace)
}

// Events returns the client for the namespace's events.
func (c *Client) Events() kubeapi.Events { return c.Typed.Events(c.Namespace) }

// Get reads an object, retrying transient failures.
func (c *Client) Get(ctx context.Context, kind apply.Kind, name string) (*unstructured.Unstructured, error) {
	return apierr.Fetch(ctx, func() (*unstructured.Unstructured, error) {
		return c.Applier.Client(kind).Get(ctx, name, metav1.GetOptions{})
	})
}

// GetPod reads a pod, retrying transient failures.
func (c *Client) GetPod(ctx context.Context, name string) (*corev1.Pod, error) {
	return apierr.Fetch(ctx, func() (*corev1.Pod, error) { return c.Pods().Get(ctx, name, metav1.GetOptions{}) })
}

// ListPods lists the pods that a label selector matches in one request, retrying transient failures.
func (c *Client) ListPods(ctx context.Context, selector string) ([]corev1.Pod, error) {
	list, err := apierr.Fetch(ctx, func() (*corev1.PodList, error) {
		return c.Pods().List(ctx, metav1.ListOptions{LabelSelector: selector})
	})
	if err != nil {
		return nil, err
	}
	return list.Items, nil
}

// EachPod visits the pods that match, a page at a time, so that a large namespace is never in memory at once.
func (c *Client) EachPod(ctx context.Context, options metav1.ListOptions, visit func(*corev1.Pod)) error {
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return c.Pods().List(ctx, options)
	})
	return pages.EachListItem(ctx, options, func(item runtime.Object) error {
		visit(item.(*corev1.Pod))
		return nil
	})
}

// WatchOne returns the options for watching a single object. Selecting it by name lets a Role grant the watch for
// that name only. The watch starts from the API server's cache.
func WatchOne(name string) metav1.ListOptions {
	return metav1.ListOptions{
		FieldSelector:   fields.OneTermEqualSelector("metadata.name", name).String(),
		ResourceVersion: "0",
	}
}

// warningLogger logs each distinct warning from the API server once.
type warningLogger struct {
	log  logrus.FieldLogger
	seen sync.Map
}

func (w *warningLogger) HandleWarningHeader(_ int, _, text string) {
	_, repeated := w.seen.LoadOrStore(text, true)
	if !repeated {
		w.log.Warn("the API server warns: " + text)
	}
}
