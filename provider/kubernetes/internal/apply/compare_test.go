package apply

import (
	"encoding/json"
	"fmt"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/podscale/podscale/provider/kubernetes/internal/names"
)

func parse(t *testing.T, text string) *unstructured.Unstructured {
	t.Helper()
	object := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte(text), &object.Object); err != nil {
		t.Fatal(err)
	}
	return object
}

func TestContains(t *testing.T) {
	for _, c := range []struct {
		name, live, wanted string
		want               bool
	}{
		{"the server added a default", "{a: {b: 1, c: 2}}", "{a: {b: 1}}", true},
		{"a value differs", "{a: {b: 2}}", "{a: {b: 1}}", false},
		{"a value is missing", "{}", "{a: 1}", false},
		{"the server omitted zero values", "{}", "{a: 0, b: '', c: false, d: null}", true},
		{"a zero was changed", "{replicas: 2}", "{replicas: 0}", false},
		{"the server picked a targetPort", "{targetPort: 80}", "{targetPort: 0}", true},
		{"a targetPort differs", "{targetPort: 80}", "{targetPort: 81}", false},
		{"a list item has a default", "{a: [{b: 1, c: 2}]}", "{a: [{b: 1}]}", true},
		{"a list has another item", "{a: [1, 2]}", "{a: [1]}", false},
		{"a list is in another order", "{a: [2, 1]}", "{a: [1, 2]}", false},
	} {
		if got := contains(parse(t, c.live).Object, parse(t, c.wanted).Object); got != c.want {
			t.Errorf("%s: got %t, want %t", c.name, got, c.want)
		}
	}
}

func TestEquivalentIgnoresOnlyWhatTheServerMaintains(t *testing.T) {
	a := parse(t, "{metadata: {name: a, resourceVersion: '1'}, spec: {b: 1}}")
	b := parse(t, "{metadata: {name: a, resourceVersion: '2', managedFields: [{}]}, spec: {b: 1}, status: {c: 1}}")
	if !Equivalent(a, b) {
		t.Error("another status and version count as a difference")
	}
	if b.GetResourceVersion() != "2" {
		t.Error("an argument was changed")
	}
	if Equivalent(a, parse(t, "{metadata: {name: a}, spec: {b: 2}}")) {
		t.Error("another spec does not count as a difference")
	}
}

func TestAFingerprintLeavesOutObjectsThatHoldState(t *testing.T) {
	config := &Object{Unstructured: parse(t, "{kind: Service}")}
	state := &Object{Unstructured: parse(t, "{kind: Secret}"), CreateOnly: true}
	if got := Fingerprint([]*Object{state}); got != "" {
		t.Errorf("of state alone: got %q", got)
	}
	want := names.Hash(`{"kind":"Service"}` + "\n")
	if got := Fingerprint([]*Object{state}, []*Object{config}); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestOnlyAJobsTimeToLiveIsRemovedWhenItLeavesTheSpec(t *testing.T) {
	live := parse(t, "{spec: {parallelism: 1, backoffLimit: 6, ttlSecondsAfterFinished: 60}}")
	got, _ := json.Marshal(changedJobFields(parse(t, "{spec: {parallelism: 2}}"), live))
	if want := `{"parallelism":2,"ttlSecondsAfterFinished":null}`; string(got) != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestAConflictWithAnotherManagerIsNeverTakenForPodscales(t *testing.T) {
	conflictWith := func(managers ...string) error {
		var causes []metav1.StatusCause
		for _, manager := range managers {
			causes = append(causes, metav1.StatusCause{Message: fmt.Sprintf("conflict with %q", manager)})
		}
		return apierrors.NewApplyConflict(causes, "Apply failed")
	}
	if !conflictsOnlyWithPodscale(conflictWith("podscale", "podscale")) {
		t.Error("a conflict with podscale alone is not recognized")
	}
	for _, err := range []error{nil, conflictWith("podscale", "gitops"), conflictWith("podscale-fork")} {
		if conflictsOnlyWithPodscale(err) {
			t.Errorf("%#v counts as podscale's own", err)
		}
	}
}
