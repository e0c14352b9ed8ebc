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

// change is one write in the API server's history. Its resource version is its index plus one.
type change struct {
	pod     *corev1.Pod
	deleted bool
}

// simulation simulates an API server whose responses and watch events reach a store in any order that a network allows.
type simulation struct {
	store   *store
	history []change
	watched int   // how much of the history the watch has delivered
	answers []int // the versions whose responses have not reached the store yet
	// acknowledged is, for each name, the newest version whose response has reached the store.
	acknowledged map[string]int
	mirror       map[string]provider.Node // the nodes as a watcher would know them from its events
}

func (s *simulation) at(version int) map[string]*corev1.Pod {
	pods := map[string]*corev1.Pod{}
	for _, c := range s.history[:version] {
		pods[c.pod.Name] = c.pod
		if c.deleted {
			delete(pods, c.pod.Name)
		}
	}
	return pods
}

func (s *simulation) write(t *rapid.T) {
	name := rapid.SampledFrom([]string{"a", "b", "c"}).Draw(t, "name")
	version := strconv.Itoa(len(s.history) + 1)
	next := change{pod: &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Name:            name,
			UID:             types.UID(version),
			ResourceVersion: version,
			Labels:          map[string]string{"version": version},
		},
		Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "main"}}},
	}}
	if old := s.at(len(s.history))[name]; old != nil {
		next.pod.UID = old.UID
		next.deleted = rapid.Bool().Draw(t, "delete")
	}
	s.history = append(s.history, next)
	// The provider deletes only what it has read. Any write may also be someone else's.
	seen := s.store.view(name)
	ours := rapid.Bool().Draw(t, "ours")
	if ours && (!next.deleted || seen != nil && seen.UID == next.pod.UID) {
		s.answers = append(s.answers, len(s.history))
	}
}

func (s *simulation) answer(t *rapid.T) {
	if len(s.answers) == 0 {
		t.Skip()
	}
	i := rapid.IntRange(0, len(s.answers)-1).Draw(t, "which")
	version := s.answers[i]
	s.answers = slices.Delete(s.answers, i, i+1)
	c := s.history[version-1]
	if c.deleted {
		s.store.MarkDeleted(c.pod.Name, c.pod.UID)
	} else {
		s.store.RecordWrite(c.pod)
	}
	s.acknowledged[c.pod.Name] = max(s.acknowledged[c.pod.Name], version)
}

func (s *simulation) event(t *rapid.T) {
	if s.watched == len(s.history) {
		t.Skip()
	}
	c := s.history[s.watched]
	s.watched++
	if c.deleted {
		_ = s.store.Delete(c.pod)
	} else {
		_ = s.store.Update(c.pod)
	}
}

// relist delivers a new list in place of some events. The list may be older than writes that were already answered.
func (s *simulation) relist(t *rapid.T) {
	if len(s.history) == 0 {
		t.Skip()
	}
	s.watched = rapid.IntRange(max(s.watched, 1), len(s.history)).Draw(t, "version")
	var entries []any
	for _, pod := range s.at(s.watched) {
		entries = append(entries, NewEntry(pod))
	}
	_ = s.store.Replace(entries, strconv.Itoa(s.watched))
}

// check requires each pod to read as it really was at some version that is no older than anything the store was told.
func (s *simulation) check(t *rapid.T) {
	read := map[string]provider.Node{}
	s.store.each(func(e *Entry) { read[e.Node.ID] = e.Node })
	for _, name := range []string{"a", "b", "c"} {
		node, listed := read[name]
		correct := false
		for version := max(s.watched, s.acknowledged[name]); version <= len(s.history); version++ {
			pod := s.at(version)[name]
			if listed && node.Alive() {
				correct = correct || pod != nil && pod.ResourceVersion == node.Tags["version"]
			} else {
				correct = correct || pod == nil
			}
		}
		if !correct {
			t.Fatalf("%s reads as %+v (listed: %v): a deleted node, a missing node or a stale tag", name, node, listed)
		}
	}
	if !maps.EqualFunc(read, s.mirror, func(a, b provider.Node) bool { return fmt.Sprint(a) == fmt.Sprint(b) }) {
		t.Fatalf("a watcher has %v, and a reader %v", s.mirror, read)
	}
	if s.watched == len(s.history) && len(s.store.written)+len(s.store.deleted) > 0 {
		t.Fatalf("the watch has caught up, but %v and %v are still held", s.store.written, s.store.deleted)
	}
}

func TestNoInterleavingGivesADeletedNodeAMissingNodeOrAStaleTag(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := &simulation{acknowledged: map[string]int{}, mirror: map[string]provider.Node{}}
		s.store = newStore(func(event provider.Event) {
			s.mirror[event.Node.ID] = event.Node
			if event.Deleted {
				delete(s.mirror, event.Node.ID)
			}
		})
		t.Repeat(map[string]func(*rapid.T){
			"write":      s.write,
			"write more": s.write,
			"answer":     s.answer,
			"event":      s.event,
			"relist":     s.relist,
			"":           s.check,
		})
	})
}
