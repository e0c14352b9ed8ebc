package podcache

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/podscale/podscale/provider"
)

func TestAWatchThatLagsBehindACatchUpRevivesNoPod(t *testing.T) {
	s := newStore(func(provider.Event) {})
	s.markAbsent(map[types.UID]bool{"stays": true}, "20")
	for _, c := range []struct {
		name, version string
		alive         bool
	}{{"came-and-went", "10", false}, {"stays", "11", true}, {"later", "21", true}} {
		meta := metav1.ObjectMeta{Name: c.name, UID: types.UID(c.name), ResourceVersion: c.version}
		spec := corev1.PodSpec{Containers: []corev1.Container{{Name: "main"}}}
		if err := s.Add(&corev1.Pod{ObjectMeta: meta, Spec: spec}); err != nil {
			t.Fatal(err)
		}
		if node := s.view(c.name).Node; node.Alive() != c.alive {
			t.Errorf("%s is %s", c.name, node.State)
		}
	}
}
