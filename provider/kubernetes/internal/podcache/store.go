package podcache

import (
	"cmp"
	"maps"
	"reflect"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/podevents"
)

// store holds the pods that the watch has reported, and an overlay of this process's own writes.
// After a write, reads return the pod from the API server's response until the watch reaches that resource version.
// A write never leaves the overlay because of a timeout.
type store struct {
	mu       sync.Mutex
	observed map[string]*Entry  // the pods as the watch last reported them, by name
	seen     string             // the resource version of the watch's last event, bookmark or list
	written  map[string]*Entry  // the pods from API responses that are newer than seen, by name
	deleted  map[types.UID]bool // pods whose deletion the API server has accepted
	waits    *podevents.Index   // what Events say about the pods that have not started
	// ahead is the latest list, for as long as the watch has not reached it.
	ahead *listing

	// waitsChanged is signalled when a pod begins or ends a wait, or waits for something else.
	waitsChanged chan struct{}
	// changed is called, with the lock held, for each change that a reader would see.
	changed func(event provider.Event)
}

// listing is the pods that existed at a resource version.
type listing struct {
	uids    map[types.UID]bool
	version string
}

// lacks reports whether a pod had gone by the time of the listing.
func (l *listing) lacks(entry *Entry) bool {
	return l != nil && !l.uids[entry.UID] && !newer(entry.Version, l.version)
}

func newStore(changed func(provider.Event)) *store {
	return &store{
		observed:     map[string]*Entry{},
		written:      map[string]*Entry{},
		deleted:      map[types.UID]bool{},
		waits:        podevents.NewIndex(),
		waitsChanged: make(chan struct{}, 1),
		changed:      changed,
	}
}

// newer reports whether a resource version is later than another. It also returns true if they cannot be compared.
func newer(version, than string) bool {
	order, err := resourceversion.CompareResourceVersion(version, than)
	return err != nil || order > 0
}

// newest returns the newest version of the pod with a name, or nil.
func (s *store) newest(name string) *Entry { return cmp.Or(s.written[name], s.observed[name]) }

// view returns the entry that readers see for a pod name, or nil.
func (s *store) view(name string) *Entry {
	entry := s.newest(name)
	if entry == nil || !s.deleted[entry.UID] && entry.wait == nil {
		return entry
	}
	marked := *entry
	marked.Node = s.waits.Explain(entry.Node)
	if s.deleted[entry.UID] {
		marked.Node.State = provider.Terminating
		marked.Node.Ready = false
	}
	return &marked
}

func (s *store) each(visit func(*Entry)) {
	for name := range s.observed {
		visit(s.view(name))
	}
	for name := range s.written {
		if s.observed[name] == nil {
			visit(s.view(name))
		}
	}
}

// edit runs a change to the entries for a pod name. It then clears the marks of pods that are gone,
// and passes any visible difference to s.changed.
func (s *store) edit(name string, change func()) {
	before := s.view(name)
	held := [2]*Entry{s.observed[name], s.written[name]}
	change()
	for _, entry := range held {
		if entry != nil && !s.holds(name, entry.UID) {
			delete(s.deleted, entry.UID)
		}
	}
	s.trackWait(name)
	s.publishDifference(before, s.view(name))
}

func (s *store) trackWait(name string) {
	var wait *podevents.Wait
	if entry := s.newest(name); entry != nil {
		wait = entry.wait
	}
	isNews := s.waits.Track(name, wait, time.Now())
	if isNews {
		select {
		case s.waitsChanged <- struct{}{}:
		default:
		}
	}
}

func (s *store) publishDifference(before, after *Entry) {
	replaced := before != nil && (after == nil || after.UID != before.UID)
	if replaced {
		s.changed(provider.Event{Node: before.Node, Deleted: true})
	}
	if after != nil && (before == nil || replaced || !reflect.DeepEqual(before.Node, after.Node)) {
		s.changed(provider.Event{Node: after.Node})
	}
}

func (s *store) holds(name string, uid types.UID) bool {
	observed, written := s.observed[name], s.written[name]
	return observed != nil && observed.UID == uid || written != nil && written.UID == uid
}

// observe records what the watch reports for a pod name as of s.seen, and drops a write that is not newer.
// A nil entry means that there is no such pod.
func (s *store) observe(name string, entry *Entry) {
	s.edit(name, func() {
		if entry == nil {
			delete(s.observed, name)
		} else {
			s.observed[name] = entry
			if s.ahead.lacks(entry) { // A watch that lags still reports the pods that came and went before the list.
				s.deleted[entry.UID] = true
			}
		}
		if written := s.written[name]; written != nil && !newer(written.Version, s.seen) {
			delete(s.written, name)
		}
	})
	if s.ahead != nil && newer(s.seen, s.ahead.version) {
		s.ahead = nil
	}
}

// Add implements cache.ReflectorStore. It only needs to check the overlay for this pod, since the watch
// reports every version of every pod. Only a new list can skip a version, and Replace handles that.
func (s *store) Add(object any) error {
	entry := NewEntry(object.(*corev1.Pod))
	s.mu.Lock()
	defer s.mu.Unlock()
	s.seen = entry.Version
	s.observe(entry.Node.ID, entry)
	return nil
}

// Update implements cache.ReflectorStore.
func (s *store) Update(object any) error { return s.Add(object) }

// Delete implements cache.ReflectorStore. It publishes the pod's last state first,
// since that may say why the pod was deleted.
func (s *store) Delete(object any) error {
	entry := NewEntry(object.(*corev1.Pod))
	s.mu.Lock()
	defer s.mu.Unlock()
	s.seen = entry.Version
	s.observe(entry.Node.ID, entry)
	s.observe(entry.Node.ID, nil)
	return nil
}

// Bookmark implements cache.ReflectorBookmarkStore.
func (s *store) Bookmark(version string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.seen = version
	return nil
}

// Resync implements cache.ReflectorStore.
func (s *store) Resync() error { return nil }

// Replace implements cache.ReflectorStore.
func (s *store) Replace(entries []any, version string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	// If the version went backwards, etcd was restored from a backup, and the overlay's versions no longer apply.
	isRestored := s.seen != "" && newer(s.seen, version)
	if isRestored {
		for name := range s.written {
			s.edit(name, func() { delete(s.written, name) })
		}
	}
	s.seen = version
	if s.ahead != nil && !newer(s.ahead.version, version) || isRestored {
		s.ahead = nil
	}
	absent := maps.Clone(s.observed)
	maps.Copy(absent, s.written)
	for _, item := range entries {
		entry := item.(*Entry)
		delete(absent, entry.Node.ID)
		s.observe(entry.Node.ID, entry)
	}
	for name := range absent {
		s.observe(name, nil)
	}
	return nil
}

// RecordWrite makes reads show the pod that the API server returned for a create, patch or get,
// unless the cache already has a version that is at least as new.
func (s *store) RecordWrite(pod *corev1.Pod) *Entry {
	entry := NewEntry(pod)
	s.mu.Lock()
	defer s.mu.Unlock()
	written := s.written[pod.Name]
	if newer(entry.Version, s.seen) && (written == nil || newer(entry.Version, written.Version)) {
		s.edit(pod.Name, func() { s.written[pod.Name] = entry })
	}
	return entry
}

// MarkDeleted makes reads show the pod as terminating before the watch reports the deletion.
func (s *store) MarkDeleted(name string, uid types.UID) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.holds(name, uid) {
		s.edit(name, func() { s.deleted[uid] = true })
	}
}

// markAbsent marks as deleted the pods that a list at some version lacks, although they are older than that.
func (s *store) markAbsent(listed map[types.UID]bool, version string) {
	var absent []*Entry
	s.mu.Lock()
	s.ahead = &listing{listed, version}
	s.each(func(entry *Entry) {
		if s.ahead.lacks(entry) {
			absent = append(absent, entry)
		}
	})
	s.mu.Unlock()
	for _, entry := range absent {
		s.MarkDeleted(entry.Node.ID, entry.UID)
	}
}
