package lifecycle

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/desired"
	"github.com/podscale/podscale/provider/kubernetes/internal/kube"
	"github.com/podscale/podscale/provider/kubernetes/internal/kueue"
	"github.com/podscale/podscale/provider/kubernetes/internal/queueapi"
)

// checkQueuesExist fails if the pods name a queue that does not exist.
func checkQueuesExist(ctx context.Context, client *kube.Client, state *desired.State) error {
	for _, queue := range state.Queues() {
		if err := queueapi.CheckExists(ctx, client, queue); err != nil {
			return err
		}
	}
	return nil
}

// checkManaged fails if a sample pod, as a dry run has returned it, would run without the queue that it names.
func (b *bootstrap) checkManaged(admitted metav1.Object) error {
	queue := admitted.GetLabels()[kueue.LabelQueue]
	if !slices.Contains(b.queues, queue) || admitted.GetLabels()[kueue.Managed] != "" {
		return nil
	}
	b.queues = nil // The other samples would only repeat this.
	return provider.Errorf(provider.ErrInvalid, "%s", kueue.Unmanaged(queue))
}

// freeQueuedPods notes the Workloads of some pods, and takes Kueue's finalizer off those that are being deleted.
func (t *teardown) freeQueuedPods(ctx context.Context, pods []metav1.PartialObjectMetadata) {
	var held []string
	for _, pod := range pods {
		if pod.Labels[kueue.Managed] == "" {
			continue
		}
		if t.workloads == nil {
			t.workloads = map[string]bool{}
		}
		t.workloads[kueue.KeyOfPod(&pod)] = true
		if pod.DeletionTimestamp != nil && slices.Contains(pod.Finalizers, kueue.Managed) {
			held = append(held, pod.Name)
		}
	}
	// The next round tries again, and the teardown's timeout names the pods that stay.
	_ = t.client.Writes.Each(ctx, len(held), func(i int) error {
		return queueapi.RemoveFinalizer(ctx, t.client, held[i])
	})
}
