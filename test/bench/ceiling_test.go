package bench

import (
	"bytes"
	"encoding/json"
	"fmt"
	"testing"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/podscale/podscale/test/sandbox"
)

const inFlight = 32

func inParallel(b *testing.B, count int, do func(i int) error) {
	var group errgroup.Group
	group.SetLimit(inFlight)
	for i := range count {
		group.Go(func() error { return do(i) })
	}
	must(b, group.Wait())
}

// samplePod returns the last pod in the output of Render, which is a worker as podscale would create it.
func samplePod(b *testing.B, rendered []byte, err error) *corev1.Pod {
	must(b, err)
	var pod corev1.Pod
	must(b, yaml.Unmarshal(rendered[bytes.LastIndex(rendered, []byte("\n---\n"))+5:], &pod))
	return &pod
}

// ceiling measures the most that the API server allows. It is a bare client-go loop with protobuf, and with no rate
// limit, watch or retries.
type ceiling struct {
	b      *testing.B
	client corev1client.PodInterface
	pod    *corev1.Pod
	count  int
}

func newCeiling(b *testing.B, box *sandbox.Sandbox, namespace string, pod *corev1.Pod, count int) ceiling {
	config := rest.CopyConfig(box.Config)
	config.ContentType = runtime.ContentTypeProtobuf
	client, err := kubernetes.NewForConfig(config)
	must(b, err)
	pod = pod.DeepCopy()
	pod.Namespace = namespace
	return ceiling{b, client.CoreV1().Pods(namespace), pod, count}
}

func (c ceiling) name(i int) string { return fmt.Sprintf("bench-worker-%010d", i) }

func (c ceiling) create() {
	inParallel(c.b, c.count, func(i int) error {
		pod := *c.pod
		pod.Name = c.name(i)
		_, err := c.client.Create(c.b.Context(), &pod, metav1.CreateOptions{})
		return err
	})
}

func (c ceiling) tag() {
	patch, _ := json.Marshal(map[string]any{"metadata": map[string]any{"labels": tags}})
	inParallel(c.b, c.count, func(i int) error {
		_, err := c.client.Patch(c.b.Context(), c.name(i), types.MergePatchType, patch, metav1.PatchOptions{})
		return err
	})
}

func (c ceiling) terminate() {
	inParallel(c.b, c.count, func(i int) error {
		return c.client.Delete(c.b.Context(), c.name(i), metav1.DeleteOptions{})
	})
}
