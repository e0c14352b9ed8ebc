package podevents

import (
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/podnode"
)

var noon = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

const (
	placed    = "spec: {nodeName: m, containers: [{name: main}]}"
	withClaim = "spec: {containers: [{name: main}], volumes: [{name: v, persistentVolumeClaim: {claimName: data}}]}"
	noRoom    = withClaim + ", status: {conditions: [{type: PodScheduled, status: 'False', message: no CPU}]}"
	unbound   = withClaim + ", status: {conditions: [{type: PodScheduled, status: 'False', message: no volume}]}"
	initEnded = "initContainerStatuses: [{name: i, state: {terminated: {finishedAt: '2030-01-01T12:00:20Z'}}}]"
	throttled = placed + ", status: {containerStatuses: " +
		"[{name: main, image: a, state: {waiting: {reason: ErrImagePull, message: slow down}}}]}"
)

// track tells an index of the pod named p, which was created at noon, and returns that pod's node.
func track(t *testing.T, index *Index, text string, now time.Time) provider.Node {
	t.Helper()
	var pod corev1.Pod
	if err := yaml.UnmarshalStrict([]byte("{"+text+"}"), &pod); err != nil {
		t.Fatal(err)
	}
	pod.ObjectMeta = metav1.ObjectMeta{Name: "p", UID: "now", CreationTimestamp: metav1.NewTime(noon)}
	node := podnode.From(&pod)
	index.Track("p", WaitOf(&pod, node), now)
	return node
}

func event(second int, reason, message string, changes ...func(*corev1.Event)) *corev1.Event {
	e := &corev1.Event{
		InvolvedObject: corev1.ObjectReference{Kind: "Pod", Name: "p", UID: "now"},
		Reason:         reason,
		Message:        message,
		LastTimestamp:  metav1.NewTime(noon.Add(time.Duration(second) * time.Second)),
	}
	for _, change := range changes {
		change(e)
	}
	return e
}

func ofEarlier(e *corev1.Event)   { e.InvolvedObject.UID = "earlier" }
func byKarpenter(e *corev1.Event) { e.Source.Component = "karpenter" }

func ofClaim(e *corev1.Event) {
	e.InvolvedObject.Kind = "PersistentVolumeClaim"
	e.InvolvedObject.Name = "data"
}

func repeatedLater(e *corev1.Event) {
	e.Series = &corev1.EventSeries{Count: 2, LastObservedTime: metav1.NewMicroTime(noon.Add(time.Minute))}
}

func add(index *Index, events ...*corev1.Event) {
	for _, e := range events {
		if note, matters := NoteOf(e); matters {
			index.Add(note)
		}
	}
}

func describe(node provider.Node) string {
	switch {
	case node.MachineComing:
		return "a machine is coming"
	case node.Fault == nil:
		return ""
	}
	return fmt.Sprintf("%s: %s", node.Fault.Kind, node.Fault.Message)
}

func TestOnlyTheNewestEventOfThePodsPresentStateCounts(t *testing.T) {
	type events = []*corev1.Event
	mount := event(1, "FailedMount", "no secret")
	promise := event(1, "TriggeredScaleUp", "")
	noDisk := event(1, "ProvisioningFailed", "bad mode", ofClaim)
	const sandboxLost = ", conditions: [{type: PodReadyToStartContainers, status: 'False'}]"
	for name, c := range map[string]struct {
		pod    string
		events events
		want   string
	}{
		"a mount":        {placed, events{mount}, "creating: FailedMount: no secret"},
		"the next cause": {placed, events{mount, event(2, "NetworkNotReady", "")}, "creating: NetworkNotReady"},
		"a series": {
			placed, events{event(1, "FailedMapVolume", "", repeatedLater), event(2, "FailedMount", "")},
			"creating: FailedMapVolume",
		},
		"a summary does not hide the cause": {
			placed, events{mount, event(9, "FailedMount", "Unable to attach or mount volumes: timed out")},
			"creating: FailedMount: no secret",
		},
		"a harmless warning":            {placed, events{event(1, "DNSConfigForming", "")}, ""},
		"a pull in the same second":     {placed, events{mount, event(1, "Pulling", "")}, ""},
		"an earlier pod":                {placed, events{event(1, "FailedMount", "", ofEarlier)}, ""},
		"long before the pod got there": {placed, events{event(-3600, "FailedMount", "")}, ""},
		"an init container runs": {
			placed + ", status: {initContainerStatuses: [{name: i, state: {running: {}}}]}", events{mount}, "",
		},
		"an init container has run": {placed + ", status: {" + initEnded + "}", events{mount}, ""},
		"the sandbox is ready": {
			placed + ", status: {conditions: [{type: PodReadyToStartContainers, status: 'True'}]}", events{mount}, "",
		},
		"from before a lost sandbox": {placed + ", status: {" + initEnded + sandboxLost + "}", events{mount}, ""},
		"from after a lost sandbox": {
			placed + ", status: {" + initEnded + sandboxLost + "}", events{event(30, "FailedCreatePodSandBox", "")},
			"creating: FailedCreatePodSandBox",
		},
		"a pull has failed": {
			throttled, events{event(1, "Pulling", ""), event(1, "Failed", "")},
			`image-pull: image "a": ErrImagePull: slow down`,
		},
		"the next pull is under way": {throttled, events{event(1, "Failed", ""), event(11, "Pulling", "")}, ""},

		"a promise": {noRoom, events{event(0, "NotTriggerScaleUp", ""), promise}, "a machine is coming"},
		"a stockout": {
			noRoom, events{promise, event(2, "FailedScaleUp", "sold out")},
			"unschedulable: no machine is coming: FailedScaleUp: sold out; no CPU",
		},
		"a promise that is repeated": {
			noRoom, events{event(1, "TriggeredScaleUp", "", repeatedLater), event(2, "FailedScaleUp", "")},
			"a machine is coming",
		},
		"the scheduler fails again": {noRoom, events{promise, event(2, "FailedScheduling", "")}, "a machine is coming"},
		"Karpenter gives up": {
			noRoom, events{event(1, "Nominated", ""), event(2, "FailedScheduling", "no offering", byKarpenter)},
			"unschedulable: no machine is coming: FailedScheduling: no offering; no CPU",
		},

		"a claim": {
			unbound, events{noDisk, event(2, "Provisioning", "", ofClaim)},
			"unschedulable: claim data: ProvisioningFailed: bad mode; no volume",
		},
		"a claim that the scheduler waits for": {
			withClaim, events{noDisk}, "unschedulable: claim data: ProvisioningFailed: bad mode",
		},
		"a claim that got its volume": {withClaim, events{noDisk, event(2, "ProvisioningSucceeded", "", ofClaim)}, ""},
		"a claim that was made anew": {
			withClaim,
			events{event(1, "ProvisioningFailed", "", ofClaim, ofEarlier), event(2, "Provisioning", "", ofClaim)},
			"",
		},
		"a claim that is not in the way": {noRoom, events{noDisk}, "unschedulable: no CPU"},
	} {
		for i, e := range c.events {
			c.events[i] = e.DeepCopy()
			c.events[i].ResourceVersion = strconv.Itoa(i + 1)
		}
		// The Events come in order after the pod, and then in reverse ahead of it.
		after, ahead := NewIndex(), NewIndex()
		node := track(t, after, c.pod, noon.Add(time.Hour))
		add(after, c.events...)
		slices.Reverse(c.events)
		add(ahead, c.events...)
		track(t, ahead, c.pod, noon.Add(time.Hour))
		for _, index := range []*Index{after, ahead} {
			if got := describe(index.Explain(node)); got != c.want {
				t.Errorf("%s: got %q, want %q", name, got, c.want)
			}
		}
	}
}

func TestEventsAreFollowedAndShownOnlyWhileAPodWaitsUnusuallyLong(t *testing.T) {
	index := NewIndex()
	now := noon
	check := func(when string, watches int, settled bool) {
		t.Helper()
		index.MarkDue(index.NewlyDue(now))
		if selectors, got := index.Selectors(now); len(selectors) != watches || got != settled {
			t.Errorf("%s: got %q and %t", when, selectors, got)
		}
	}
	node := track(t, index, placed, now)
	add(index, event(0, "FailedMount", ""))
	check("at first", 0, false)
	if fault := index.Explain(node).Fault; fault != nil {
		t.Errorf("a new pod has the fault %+v", fault)
	}
	now = now.Add(usualWait)
	check("after the usual wait", 2, true)
	if fault := index.Explain(node).Fault; fault == nil || !fault.Retrying {
		t.Errorf("a waiting pod has the fault %+v", fault)
	}
	index.Track("p", nil, now)
	check("once the pod runs", 2, false)
	now = now.Add(linger)
	check("later", 0, true)
	if held := len(index.pods) + len(index.readers) + len(index.notes); held > 0 {
		t.Errorf("%d entries are left", held)
	}
}

func TestTheEventsOfOtherPodsDoNotPileUp(t *testing.T) {
	index := NewIndex()
	node := track(t, index, placed, noon.Add(time.Hour))
	add(index, event(1, "FailedMount", ""))
	for i := range 10_000 {
		add(index, event(2, "FailedMount", "", func(e *corev1.Event) { e.InvolvedObject.UID = types.UID(rune(i)) }))
	}
	if held := len(index.notes) + index.strays.Len(); held > maxStrays+1 || index.Explain(node).Fault == nil {
		t.Errorf("%d notes are held, and the node is %+v", held, index.Explain(node))
	}
}
