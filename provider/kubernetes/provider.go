// Package kubernetes is the provider that runs a cluster's nodes as pods in one namespace.
package kubernetes

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/sirupsen/logrus"
	"golang.org/x/sync/semaphore"
	corev1 "k8s.io/api/core/v1"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/names"
	"github.com/podscale/podscale/provider/kubernetes/internal/podcache"
	"github.com/podscale/podscale/provider/kubernetes/internal/podshape"
	"github.com/podscale/podscale/provider/kubernetes/internal/raycluster"
)

// maxInFlight bounds the writes of nodes that wait on the API server at once, over all calls.
const maxInFlight = 32

type podProvider struct {
	cluster   names.Cluster
	config    provider.Config
	target    target
	connect   func() (*connection, error)
	connected atomic.Pointer[connection]
	slots     *semaphore.Weighted
	log       logrus.FieldLogger
	// jobsAtWork has the names of the Jobs that Restore last saw unfinished.
	jobsAtWork sync.Map

	lifetime  context.Context
	stop      context.CancelFunc
	mu        sync.Mutex
	cache     *podcache.Cache
	operated  *operated // nil for plain pods
	following sync.WaitGroup
}

// Open makes a provider for a cluster. It contacts nothing until a call needs it.
// It logs through logrus' standard logger.
func Open(_ context.Context, config provider.Config) (provider.Provider, error) {
	p := &podProvider{
		cluster: names.Cluster(config.Cluster), config: config, target: findTarget(config),
		slots: semaphore.NewWeighted(maxInFlight), log: logrus.StandardLogger(),
	}
	p.connect = sync.OnceValues(func() (*connection, error) {
		c, err := p.target.connect(p.cluster, p.log)
		p.connected.Store(c)
		return c, err
	})
	p.lifetime, p.stop = context.WithCancel(context.Background())
	return p, nil
}

func (p *podProvider) Close() error {
	p.stop()
	if cache := p.startedCache(); cache != nil {
		cache.Wait()
		p.following.Wait()
	}
	if c := p.connected.Load(); c != nil {
		c.dialer.CloseAll()
	}
	return nil
}

func (p *podProvider) startedCache() *podcache.Cache {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.cache
}

// open connects, for a call that is about the cluster.
func (p *podProvider) open() (*connection, error) {
	if p.cluster == "" {
		return nil, provider.Errorf(provider.ErrInvalid, "this call needs a cluster's name")
	}
	return p.connect()
}

// openCache connects, and at first use learns who makes the cluster's pods and starts the watch on them.
func (p *podProvider) openCache(ctx context.Context) (*connection, *podcache.Cache, error) {
	c, err := p.open()
	if cache := p.startedCache(); err != nil || cache != nil {
		return c, cache, err
	}
	object, err := p.objectName(ctx, c)
	if err != nil {
		return nil, nil, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.cache != nil {
		return c, p.cache, nil
	}
	selector := p.cluster.Selector() + "," + names.NodeRoles
	if object != "" {
		selector, p.operated = raycluster.Selector(object), &operated{podProvider: p, c: c, name: object, client: c.rayClusters()}
		p.following.Go(func() { p.operated.follow(p.lifetime) })
	}
	core := c.streaming.CoreV1()
	p.cache = podcache.Start(p.lifetime, core.Pods(c.namespace), core.Events(c.namespace), selector, p.asNode)
	return c, p.cache, nil
}

// asNode reports whether a pod is one of the cluster's nodes, and makes it readable as one.
func (p *podProvider) asNode(pod *corev1.Pod) bool {
	if p.operated != nil {
		return raycluster.AsNode(pod, p.operated.name, string(p.cluster))
	}
	return p.cluster.HasNode(pod.Labels)
}

func (p *podProvider) shaper(settings []byte) (*podshape.Shaper, []provider.Problem) {
	if settings == nil {
		settings = p.config.Settings
	}
	return podshape.NewShaper(p.cluster, p.target.namespace, settings)
}
