package kubernetes

import (
	"cmp"
	"errors"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/sirupsen/logrus"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/dynamic"
	clientset "k8s.io/client-go/kubernetes"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/util/connrotation"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/apply"
	"github.com/podscale/podscale/provider/kubernetes/internal/names"
	"github.com/podscale/podscale/provider/kubernetes/internal/podshape"
)

const (
	dialTimeout    = 5 * time.Second
	requestTimeout = 30 * time.Second
)

// target is where a cluster is, found as kubectl finds it.
type target struct {
	namespace string
	context   string // empty in a pod, and if the kubeconfig cannot be read
	loader    clientcmd.ClientConfig
}

func findTarget(config provider.Config) target {
	namespace, context, kubeconfig := podshape.Connection(config.Settings)
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath, rules.WarnIfAllMissing, rules.MigrationRules = cmp.Or(config.Kubeconfig, kubeconfig), false, nil
	if rest, ok := strings.CutPrefix(rules.ExplicitPath, "~/"); ok {
		home, _ := os.UserHomeDir()
		rules.ExplicitPath = filepath.Join(home, rest)
	}
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: cmp.Or(config.Context, context)})
	fromContext, _, _ := loader.Namespace() // a bad kubeconfig is reported when it is needed
	raw, _ := loader.RawConfig()
	return target{namespace: cmp.Or(config.Namespace, namespace, fromContext, "default"), context: cmp.Or(config.Context, context, raw.CurrentContext), loader: loader}
}

// Pinned implements [provider.Pinner].
func (p *podProvider) Pinned() provider.Config {
	pinned := p.config
	if p.target.context != "" {
		pinned.Namespace, pinned.Context = p.target.namespace, p.target.context
		if files := p.target.loader.ConfigAccess().GetLoadingPrecedence(); len(files) == 1 {
			pinned.Kubeconfig, _ = filepath.Abs(files[0])
		}
	}
	return pinned
}

// connection holds the clients of one API server.
type connection struct {
	namespace string
	config    *rest.Config
	dialer    *connrotation.Dialer
	// inCluster says that this process runs in a pod, and so may dial other pods.
	inCluster bool
	// Each request of typed has a deadline; streaming is for watches and logs.
	typed, streaming clientset.Interface
	streamingDynamic dynamic.Interface
	applier          apply.Applier
}

func (c *connection) pods() corev1client.PodInterface { return c.typed.CoreV1().Pods(c.namespace) }

func (c *connection) configMaps() corev1client.ConfigMapInterface {
	return c.typed.CoreV1().ConfigMaps(c.namespace)
}

func (c *connection) rayClusters() dynamic.ResourceInterface {
	return c.applier.Dynamic.Resource(apply.RayCluster.GroupVersionResource).Namespace(c.namespace)
}

func (t target) connect(cluster names.Cluster, log logrus.FieldLogger) (*connection, error) {
	if len(validation.IsDNS1123Label(t.namespace)) > 0 {
		return nil, provider.Errorf(provider.ErrInvalid, "%q is not a namespace's name, which has lower-case letters, digits and '-'", t.namespace)
	}
	config, err := t.loader.ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		looked := strings.Join(t.loader.ConfigAccess().GetLoadingPrecedence(), ", ")
		return nil, provider.Errorf(provider.ErrDenied, "no kubeconfig with a current context (looked at %s); set KUBECONFIG, or pass --kubeconfig or --context", looked)
	} else if err != nil {
		return nil, provider.Errorf(provider.ErrDenied, "reading the kubeconfig: %w", err)
	}
	config.QPS = -1 // what is in flight is bounded instead, and the server's own 429 is honoured
	config.UserAgent, config.WarningHandler = apply.Manager, &warnings{log: log}
	config.ContentType, config.AcceptContentTypes = runtime.ContentTypeProtobuf, runtime.ContentTypeProtobuf+","+runtime.ContentTypeJSON
	dialer := connrotation.NewDialer((&net.Dialer{Timeout: dialTimeout, KeepAlive: 30 * time.Second}).DialContext)
	config.Dial = dialer.DialContext
	unbounded, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, provider.Errorf(provider.ErrDenied, "using the kubeconfig's credentials: %w", err)
	}
	bounded := *unbounded
	bounded.Timeout = requestTimeout
	raw, _ := t.loader.RawConfig()
	c := &connection{namespace: t.namespace, config: config, dialer: dialer, inCluster: len(raw.Clusters) == 0, applier: apply.Applier{Namespace: t.namespace, Cluster: cluster}}
	var errs [5]error
	c.streamingDynamic, errs[4] = dynamic.NewForConfigAndClient(config, unbounded)
	c.typed, errs[0] = clientset.NewForConfigAndClient(config, &bounded)
	c.streaming, errs[1] = clientset.NewForConfigAndClient(config, unbounded)
	c.applier.Dynamic, errs[2] = dynamic.NewForConfigAndClient(config, &bounded)
	c.applier.Metadata, errs[3] = metadata.NewForConfigAndClient(config, &bounded)
	return c, errors.Join(errs[:]...)
}

// warnings logs each of the API server's warnings once.
type warnings struct {
	log  logrus.FieldLogger
	seen sync.Map
}

func (w *warnings) HandleWarningHeader(_ int, _, text string) {
	if _, again := w.seen.LoadOrStore(text, true); !again {
		w.log.Warn("the API server warns: " + text)
	}
}
