package podcache

import (
	"maps"
	"reflect"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"

	"github.com/podscale/podscale/provider"
)

// store lays this process's own writes over what the watch has shown.
// A write is dropped from the overlay when the watch passes its version, never by time.
type store struct {
	mu       sync.Mutex
	observed map[string]*Entry // by name, as the watch last showed them
	seen     string            // the version of the watch's last event, bookmark or list
	written  map[string]*Entry // answers to our requests that are newer than seen
	doomed   map[types.UID]bool
	expected map[types.UID]bool // pods for which a machine is being started

	// changed hears of each change in what a reader would see, under the lock.
	changed func(event provider.Event)
}

func newStore(changed func(provider.Event)) *store {
	return &store{
		observed: map[string]*Entry{}, written: map[string]*Entry{},
		doomed: map[types.UID]bool{}, expected: map[types.UID]bool{}, changed: changed,
	}
}

func newer(version, than string) bool {
	order, err := resourceversion.CompareResourceVersion(version, than)
	return err != nil || order > 0
}

// view is what a reader sees under a name, or nil.
func (s *store) view(name string) *Entry {
	entry := s.written[name]
	if entry == nil {
		entry = s.observed[name]
	}
	if entry == nil || !s.doomed[entry.UID] && !s.expected[entry.UID] {
		return entry
	}
	marked := *entry
	marked.Node.MachineComing = s.expected[entry.UID] && entry.Node.Machine == ""
	if s.doomed[entry.UID] {
		marked.Node.State, marked.Node.Ready = provider.Terminating, false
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

// edit changes what is held under a name, forgets the marks of pods that are gone, and reports the difference.
func (s *store) edit(name string, change func()) {
	before, held := s.view(name), [2]*Entry{s.observed[name], s.written[name]}
	change()
	for _, entry := range held {
		if entry != nil && !s.holds(name, entry.UID) {
			delete(s.doomed, entry.UID)
			delete(s.expected, entry.UID)
		}
	}
	after := s.view(name)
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

// observe takes the watch's word for a name as of s.seen. A nil entry means that there is no such pod.
func (s *store) observe(name string, entry *Entry) {
	s.edit(name, func() {
		if s.observed[name] = entry; entry == nil {
			delete(s.observed, name)
		}
		if written := s.written[name]; written != nil && !newer(written.Version, s.seen) {
			delete(s.written, name)
		}
	})
}

// Add implements cache.ReflectorStore. A write leaves the overlay by its own event, since the watch
// shows every version of every node; only a new list can skip one.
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

// Delete implements cache.ReflectorStore. The pod's last state may hold why it went.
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
	if s.seen != "" && newer(s.seen, version) { // etcd was restored: our writes' versions mean nothing now
		for name := range s.written {
			s.edit(name, func() { delete(s.written, name) })
		}
	}
	s.seen = version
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

// RecordWrite takes in the server's answer to a create, patch or get of one of the cluster's nodes.
func (s *store) RecordWrite(pod *corev1.Pod) *Entry {
	entry := NewEntry(pod)
	s.mu.Lock()
	defer s.mu.Unlock()
	if written := s.written[pod.Name]; newer(entry.Version, s.seen) && (written == nil || newer(entry.Version, written.Version)) {
		s.edit(pod.Name, func() { s.written[pod.Name] = entry })
	}
	return entry
}

// MarkDeleted takes in the server's answer to a delete.
func (s *store) MarkDeleted(name string, uid types.UID) { s.mark(s.doomed, name, uid) }

// ExpectMachine notes that a machine is being started for a pod.
func (s *store) ExpectMachine(name string, uid types.UID) { s.mark(s.expected, name, uid) }

func (s *store) mark(set map[types.UID]bool, name string, uid types.UID) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.holds(name, uid) {
		s.edit(name, func() { set[uid] = true })
	}
}
