package apply

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

var (
	widget = Kind{
		GroupVersionResource: schema.GroupVersionResource{Group: "example.com", Version: "v2", Resource: "widgets"},
		Name:                 "Widget",
	}
	priorityClass = clusterScoped("scheduling.k8s.io", "priorityclasses", "PriorityClass")
)

func TestKindsKeepTheirStoredFormat(t *testing.T) {
	kinds := []Kind{widget, priorityClass, Deployment, Pod, Volume}
	const stored = "widgets.example.com/v2/Widget,priorityclasses.scheduling.k8s.io/v1/PriorityClass/cluster," +
		"deployments.apps,pods,persistentvolumes"
	if got := FormatKinds(kinds); got != stored {
		t.Errorf("got %q, want %q", got, stored)
	}
	if got := ParseKinds(stored); !slices.Equal(got, kinds) {
		t.Errorf("got %v, want %v", got, kinds)
	}
}

func TestParseKindsSkipsWhatItDoesNotUnderstand(t *testing.T) {
	if got := ParseKinds(""); len(got) != 0 {
		t.Errorf("from an empty text: got %v", got)
	}
	if got := ParseKinds("widgets.example.com,pods"); !slices.Equal(got, []Kind{Pod}) {
		t.Errorf("got %v, want only pods", got)
	}
}

func TestUnionListsEachKindOnceInTheOrderOfDeletion(t *testing.T) {
	got := Union([]Kind{ConfigMap, Pod, widget}, []Kind{Pod, Deployment, widget})
	if want := []Kind{widget, Deployment, Pod, ConfigMap}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestFromFindsTheKindAndDropsTheStatus(t *testing.T) {
	service := From(&corev1.Service{})
	if service.Kind != Service || service.GetAPIVersion() != "v1" || service.Object["status"] != nil {
		t.Errorf("from a typed object: got %v, %v", service.Kind, service.Object)
	}
	if got := From(parse(t, "{apiVersion: example.com/v2, kind: Widget}")).Kind; got != widget {
		t.Errorf("from an unknown kind: got %v, want %v", got, widget)
	}
}
