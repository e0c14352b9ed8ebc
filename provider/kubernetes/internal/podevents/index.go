package podevents

import (
	"maps"
	"slices"
	"time"

	"k8s.io/utils/lru"

	"github.com/podscale/podscale/provider"
)

const (
	// maxStrays bounds the notes about objects that no known pod waits for. A few are kept because an Event can
	// arrive ahead of its pod.
	maxStrays = 512
	// linger is how long Events are still followed after the last pod that needed them. Opening a watch makes the
	// API server read all of the namespace's Events, so it should not be done for each pod.
	linger = 30 * time.Second
)

// Index holds the newest notes about the pods that wait, and forgets them when the pods start or go.
// It is not safe for concurrent use.
type Index struct {
	pods map[string]*waitingPod // by name
	// readers has the names of the pods that each subject concerns. notes has no other subjects.
	readers map[subject]map[string]bool
	notes   map[subject]Note
	strays  *lru.Cache
	// followed says until when the Events of each field selector are followed. It is zero while a pod needs them.
	followed map[string]time.Time
}

type waitingPod struct {
	*Wait
	firstSeen time.Time
	// due says that the pod has waited for long enough to be explained.
	due bool
}

// NewIndex returns an index that knows no pod.
func NewIndex() *Index {
	return &Index{
		pods:     map[string]*waitingPod{},
		readers:  map[subject]map[string]bool{},
		notes:    map[subject]Note{},
		strays:   lru.New(maxStrays),
		followed: map[string]time.Time{},
	}
}

// Track records what the pod with a name waits for. wait is nil if it does not wait, or is gone.
// It reports whether that is news.
func (x *Index) Track(name string, wait *Wait, now time.Time) bool {
	old := x.pods[name]
	if old == nil && wait == nil || old != nil && old.Wait == wait {
		return false
	}
	var subjects []subject
	delete(x.pods, name)
	if wait != nil {
		pod := &waitingPod{Wait: wait, firstSeen: now}
		if old != nil && old.pod == wait.pod && old.placed == wait.placed {
			pod.firstSeen = old.firstSeen
		}
		pod.due = !now.Before(wait.dueAt(pod.firstSeen))
		x.pods[name] = pod
		subjects = wait.subjects()
	}
	for _, s := range subjects {
		x.addReader(s, name)
	}
	if old != nil {
		for _, s := range old.subjects() {
			if !slices.Contains(subjects, s) {
				x.removeReader(s, name)
			}
		}
	}
	return true
}

func (x *Index) addReader(s subject, name string) {
	if x.readers[s] == nil {
		x.readers[s] = map[string]bool{}
		if note, found := x.strays.Get(s); found {
			x.notes[s] = note.(Note)
			x.strays.Remove(s)
		}
	}
	x.readers[s][name] = true
}

func (x *Index) removeReader(s subject, name string) {
	delete(x.readers[s], name)
	if len(x.readers[s]) > 0 {
		return
	}
	if note, found := x.notes[s]; found {
		x.strays.Add(s, note) // The pod's replacement may use the same claim.
	}
	delete(x.readers, s)
	delete(x.notes, s)
}

// Concerned returns the names of the pods whose explanation a note may change.
func (x *Index) Concerned(note Note) []string {
	return slices.Collect(maps.Keys(x.readers[note.subject]))
}

// Add keeps a note, unless a newer one has the same subject.
func (x *Index) Add(note Note) {
	if x.readers[note.subject] != nil {
		if old, found := x.notes[note.subject]; !found || note.replaces(old) {
			x.notes[note.subject] = note
		}
	} else if old, found := x.strays.Get(note.subject); !found || note.replaces(old.(Note)) {
		x.strays.Add(note.subject, note)
	}
}

// Explain returns a node with what the Events add to it.
func (x *Index) Explain(node provider.Node) provider.Node {
	if pod := x.pods[node.ID]; pod != nil && pod.due {
		return pod.explain(node, x.notes)
	}
	return node
}

// NewlyDue returns the names of the pods that have now waited for long enough. [Index.MarkDue] makes that count.
func (x *Index) NewlyDue(now time.Time) []string {
	var names []string
	for name, pod := range x.pods {
		if !pod.due && !now.Before(pod.dueAt(pod.firstSeen)) {
			names = append(names, name)
		}
	}
	return names
}

// MarkDue lets [Index.Explain] explain some pods.
func (x *Index) MarkDue(names []string) {
	for _, name := range names {
		x.pods[name].due = true
	}
}

// Selectors returns the field selectors of the Events to follow now, which are none while no pod waits.
// settled is false if the passing of time alone will change them, or make a pod due.
func (x *Index) Selectors(now time.Time) (selectors []string, settled bool) {
	settled = true
	needed := map[string]bool{}
	for _, pod := range x.pods {
		if !pod.due {
			settled = false
			continue
		}
		for _, selector := range pod.selectors() {
			needed[selector] = true
		}
	}
	for selector, until := range x.followed {
		switch {
		case until.IsZero():
			x.followed[selector] = now.Add(linger)
		case !now.Before(until):
			delete(x.followed, selector)
		}
	}
	for selector := range needed {
		x.followed[selector] = time.Time{}
	}
	return slices.Sorted(maps.Keys(x.followed)), settled && len(needed) == len(x.followed)
}
