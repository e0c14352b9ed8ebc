package kubernetes

import (
	"context"
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/apierr"
	"github.com/podscale/podscale/provider/kubernetes/internal/podnode"
)

const rolloutPoll = 300 * time.Millisecond

// awaitRollout waits until a Deployment's newest pods are ready, and fails as soon as it is plain that they cannot be.
func (c *connection) awaitRollout(ctx context.Context, name string) error {
	obstacle := "its pod has not started"
	for {
		deployment, err := apierr.Fetch(ctx, func() (*appsv1.Deployment, error) {
			return c.typed.AppsV1().Deployments(c.namespace).Get(ctx, name, metav1.GetOptions{})
		})
		if err == nil && rolledOut(deployment) {
			return nil
		}
		var fault *provider.Fault
		if err == nil {
			fault, err = c.rolloutFault(ctx, deployment)
		}
		switch {
		case ctx.Err() != nil:
			return provider.Errorf(ctx.Err(), "deployment/%s is not ready: %s", name, obstacle)
		case err != nil:
			return apierr.Wrap(err, "waiting for deployment/%s", name)
		case fault != nil && fault.Kind != provider.Unschedulable && fault.Kind != provider.Gated:
			return fmt.Errorf("deployment/%s cannot start: %s", name, fault.Message)
		case fault != nil:
			obstacle = fault.Message
		}
		select {
		case <-time.After(rolloutPoll):
		case <-ctx.Done():
		}
	}
}

func rolledOut(d *appsv1.Deployment) bool {
	want := *d.Spec.Replicas
	return d.Status.ObservedGeneration >= d.Generation && d.Status.UpdatedReplicas == want && d.Status.Replicas == want && d.Status.ReadyReplicas == want
}

func (c *connection) rolloutFault(ctx context.Context, d *appsv1.Deployment) (*provider.Fault, error) {
	for _, condition := range d.Status.Conditions {
		if condition.Type == appsv1.DeploymentReplicaFailure && condition.Status == corev1.ConditionTrue && d.Status.ObservedGeneration >= d.Generation {
			return &provider.Fault{Kind: provider.Crash, Message: condition.Message}, nil
		}
	}
	pods, err := c.pods().List(ctx, metav1.ListOptions{LabelSelector: metav1.FormatLabelSelector(d.Spec.Selector)})
	if err != nil {
		return nil, err
	}
	for i := range pods.Items {
		pod := &pods.Items[i]
		// A pod of the template that is being replaced may well be failing.
		if node := podnode.From(pod); node.Fault != nil && node.Alive() && pod.Spec.Containers[0].Image == d.Spec.Template.Spec.Containers[0].Image {
			return &provider.Fault{Kind: node.Fault.Kind, Message: "pod " + pod.Name + ": " + node.Fault.Message}, nil
		}
	}
	return nil, nil
}
