// Package podevents finds out from Kubernetes' Events why a pod has not started, where the pod's status does not tell:
// a volume that cannot be made or mounted, a network that cannot be set up, or a machine that does or does not come.
package podevents

import (
	"cmp"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"

	"github.com/podscale/podscale/provider/kubernetes/internal/kueue"
)

// maxMessage bounds the text that is kept of one Event.
const maxMessage = 500

// topic is what a group of Events is about. Only the newest Event of a topic says how it stands.
type topic int

const (
	machine   topic = iota // whether a machine is being started for a pod
	creation               // how the kubelet gets on with a pod's volumes, network and images
	claim                  // whether a claim gets its volume
	admission              // why Kueue does not admit a Workload
)

// subject is one topic of one object. A pod is known by its UID, so that the Events of an earlier pod with the same
// name never count. A claim is known by its name, which is all that a pod has of it.
type subject struct {
	topic topic
	id    string
}

type meaning struct {
	topic  topic
	failed bool
}

// podReasons has the Events of a pod that matter. Other warnings, such as DNSConfigForming, do not keep it waiting.
var podReasons = map[string]meaning{
	"TriggeredScaleUp":  {topic: machine},
	"Nominated":         {topic: machine},
	"NotTriggerScaleUp": {topic: machine, failed: true},
	"FailedScaleUp":     {topic: machine, failed: true},

	// The kubelet pulls an image only once the volumes and the network are ready.
	"Pulling":                         {topic: creation},
	"Failed":                          {topic: creation, failed: true},
	"FailedAttachVolume":              {topic: creation, failed: true},
	"FailedCreatePodContainer":        {topic: creation, failed: true},
	"FailedCreatePodSandBox":          {topic: creation, failed: true},
	"FailedMapVolume":                 {topic: creation, failed: true},
	"FailedMount":                     {topic: creation, failed: true},
	"FailedMountOnFilesystemMismatch": {topic: creation, failed: true},
	"FailedPodSandBoxStatus":          {topic: creation, failed: true},
	"FailedPrepareDynamicResources":   {topic: creation, failed: true},
	"FailedSync":                      {topic: creation, failed: true},
	"FailedValidation":                {topic: creation, failed: true},
	"InspectFailed":                   {topic: creation, failed: true},
	"NetworkNotReady":                 {topic: creation, failed: true},
}

// Note is the little that is kept of an Event.
type Note struct {
	subject subject
	object  types.UID
	failed  bool
	// vague marks an Event that tells less than any other about the same object, and so never replaces one.
	vague bool
	text  string

	at      time.Time
	version string
}

// NoteOf returns the note for an Event, or false if the Event has no bearing on a pod's start.
func NoteOf(event *corev1.Event) (Note, bool) {
	object := event.InvolvedObject
	message := strings.TrimSpace(event.Message)
	message = strings.ToValidUTF8(message[:min(len(message), maxMessage)], "")
	note := Note{
		object:  object.UID,
		text:    strings.TrimSuffix(event.Reason+": "+message, ": "),
		at:      lastSeen(event),
		version: event.ResourceVersion,
	}
	if object.Kind == "Workload" {
		note.subject = subject{admission, kueue.KeyOfWorkload(object.Name)}
		note.text = strings.TrimSpace(event.Message) // Its end can decide whether waiting helps.
		return note, true
	}
	if object.Kind == "PersistentVolumeClaim" {
		note.subject = subject{claim, object.Name}
		note.failed = event.Reason == "ProvisioningFailed" || event.Reason == "FailedBinding"
		// Any other Event can still show that the claim has been made anew since it failed.
		note.vague = !note.failed && event.Reason != "ProvisioningSucceeded"
		return note, true
	}
	means, known := podReasons[event.Reason]
	if event.Reason == "FailedScheduling" && cmp.Or(event.Source.Component, event.ReportingController) == karpenter {
		means, known = meaning{topic: machine, failed: true}, true
	}
	note.subject = subject{means.topic, string(object.UID)}
	note.failed = means.failed
	// Older kubelets add this summary every two minutes to the Event that names the volume and the cause.
	note.vague = strings.HasPrefix(message, "Unable to attach or mount volumes") &&
		(strings.Contains(message, "timed out") || strings.Contains(message, "deadline exceeded"))
	return note, known && object.Kind == "Pod"
}

// lastSeen returns when an Event last happened. A repeat updates lastTimestamp or the series, depending on which API
// wrote it. Since only the series has fractions of a second, they are dropped.
func lastSeen(event *corev1.Event) time.Time {
	last := later(later(event.FirstTimestamp.Time, event.LastTimestamp.Time), event.EventTime.Time)
	if event.Series != nil {
		last = later(last, event.Series.LastObservedTime.Time)
	}
	if last.IsZero() {
		last = event.CreationTimestamp.Time
	}
	return last.Truncate(time.Second)
}

// replaces reports whether a note says more about the present than another of the same subject.
func (n Note) replaces(other Note) bool {
	if n.object == other.object && n.vague != other.vague {
		return other.vague
	}
	if !n.at.Equal(other.at) {
		return n.at.After(other.at)
	}
	order, err := resourceversion.CompareResourceVersion(n.version, other.version)
	return err != nil || order > 0
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
