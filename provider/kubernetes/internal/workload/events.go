package workload

import (
	"context"
	"maps"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podscale/podscale/provider/kubernetes/internal/kubeapi"
)

// eventsMaxAge is how long a list of Events is used again. A wait asks for a workload's health several times a second,
// and the API server goes through all of a namespace's Events for each list.
const eventsMaxAge = 5 * time.Second

// eventCache remembers the recent lists of Events. Its zero value is ready for use.
type eventCache struct {
	mu    sync.Mutex
	lists map[metav1.ListOptions]eventList
}

// eventList is one answer. A refusal is kept too, since the right to list Events is optional.
type eventList struct {
	at     time.Time
	events *corev1.EventList
	err    error
}

// cachedEvents is a client whose lists go through a cache.
type cachedEvents struct {
	kubeapi.Events
	cache *eventCache
}

func (c cachedEvents) List(ctx context.Context, options metav1.ListOptions) (*corev1.EventList, error) {
	c.cache.mu.Lock()
	defer c.cache.mu.Unlock()
	maps.DeleteFunc(c.cache.lists, func(_ metav1.ListOptions, list eventList) bool {
		return time.Since(list.at) >= eventsMaxAge
	})
	if list, found := c.cache.lists[options]; found {
		return list.events, list.err
	}
	events, err := c.Events.List(ctx, options)
	if c.cache.lists == nil {
		c.cache.lists = map[metav1.ListOptions]eventList{}
	}
	if ctx.Err() == nil {
		c.cache.lists[options] = eventList{at: time.Now(), events: events, err: err}
	}
	return events, err
}
