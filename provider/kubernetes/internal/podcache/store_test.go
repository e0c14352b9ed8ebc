package podcache

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"testing"

	"go.uber.org/goleak"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"pgregory.net/rapid"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/test/seeded"
)

func TestMain(m *testing.M) {
	seeded.Rapid()
	goleak.VerifyTestMain(m)
}

// change is one version of the server's history. Its version is its index, plus one.
type change struct {
	pod     *corev1.Pod
	deleted bool
}

// world is an API server whose answers and events reach a store in any order that a network allows.
type world struct {
	store   *store
	history []change
	watched int   // how much of the history the watch has delivered
	answers []int // versions whose responses are on their way
	// acknowledged is, for each name, the newest version of which a caller has been told.
	acknowledged map[string]int
	mirror       map[string]provider.Node // what a watcher would have built
}

func (w *world) at(version int) map[string]*corev1.Pod {
	pods := map[string]*corev1.Pod{}
	for _, c := range w.history[:version] {
		if pods[c.pod.Name] = c.pod; c.deleted {
			delete(pods, c.pod.Name)
		}
	}
	return pods
}

func (w *world) write(t *rapid.T) {
	name, version := rapid.SampledFrom([]string{"a", "b", "c"}).Draw(t, "name"), strconv.Itoa(len(w.history)+1)
	next := change{pod: &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(version), ResourceVersion: version, Labels: map[string]string{"version": version}},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "main"}}},
	}}
	if old := w.at(len(w.history))[name]; old != nil {
		next.pod.UID, next.deleted = old.UID, rapid.Bool().Draw(t, "delete")
	}
	w.history = append(w.history, next)
	// The provider deletes only what it has read. Any write may also be someone else's.
	seen := w.store.view(name)
	if rapid.Bool().Draw(t, "ours") && (!next.deleted || seen != nil && seen.UID == next.pod.UID) {
		w.answers = append(w.answers, len(w.history))
	}
}

func (w *world) answer(t *rapid.T) {
	if len(w.answers) == 0 {
		t.Skip()
	}
	i := rapid.IntRange(0, len(w.answers)-1).Draw(t, "which")
	version := w.answers[i]
	w.answers = slices.Delete(w.answers, i, i+1)
	c := w.history[version-1]
	if c.deleted {
		w.store.MarkDeleted(c.pod.Name, c.pod.UID)
	} else {
		w.store.RecordWrite(c.pod)
	}
	w.acknowledged[c.pod.Name] = max(w.acknowledged[c.pod.Name], version)
}

func (w *world) event(t *rapid.T) {
	if w.watched == len(w.history) {
		t.Skip()
	}
	c := w.history[w.watched]
	if w.watched++; c.deleted {
		_ = w.store.Delete(c.pod)
	} else {
		_ = w.store.Update(c.pod)
	}
}

// relist skips events. The list may be older than writes that were answered while it was on its way.
func (w *world) relist(t *rapid.T) {
	if len(w.history) == 0 {
		t.Skip()
	}
	w.watched = rapid.IntRange(max(w.watched, 1), len(w.history)).Draw(t, "version")
	var entries []any
	for _, pod := range w.at(w.watched) {
		entries = append(entries, NewEntry(pod))
	}
	_ = w.store.Replace(entries, strconv.Itoa(w.watched))
}

// check demands that each name reads as it truly was at some moment no earlier than all that the store was told.
func (w *world) check(t *rapid.T) {
	read := map[string]provider.Node{}
	w.store.each(func(e *Entry) { read[e.Node.ID] = e.Node })
	for _, name := range []string{"a", "b", "c"} {
		node, listed := read[name]
		truthful := false
		for version := max(w.watched, w.acknowledged[name]); version <= len(w.history); version++ {
			if pod := w.at(version)[name]; listed && node.Alive() {
				truthful = truthful || pod != nil && pod.ResourceVersion == node.Tags["version"]
			} else {
				truthful = truthful || pod == nil
			}
		}
		if !truthful {
			t.Fatalf("%s reads as %+v (listed: %v): a ghost, a missing node or a stale tag", name, node, listed)
		}
	}
	if !maps.EqualFunc(read, w.mirror, func(a, b provider.Node) bool { return fmt.Sprint(a) == fmt.Sprint(b) }) {
		t.Fatalf("a watcher has %v, and a reader %v", w.mirror, read)
	}
	if s := w.store; w.watched == len(w.history) && len(s.written)+len(s.doomed) > 0 {
		t.Fatalf("the watch has caught up, but %v and %v are still held", s.written, s.doomed)
	}
}

func TestNoInterleavingGivesAGhostAMissingNodeOrAStaleTag(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := &world{acknowledged: map[string]int{}, mirror: map[string]provider.Node{}}
		w.store = newStore(func(event provider.Event) {
			if w.mirror[event.Node.ID] = event.Node; event.Deleted {
				delete(w.mirror, event.Node.ID)
			}
		})
		t.Repeat(map[string]func(*rapid.T){"write": w.write, "write more": w.write, "answer": w.answer, "event": w.event, "relist": w.relist, "": w.check})
	})
}
