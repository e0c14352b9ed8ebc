package kubernetes

import (
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/apierr"
	"github.com/podscale/podscale/provider/kubernetes/internal/names"
	"github.com/podscale/podscale/provider/kubernetes/internal/podnode"
)

// reached is the pod and the container that a target means.
type reached struct {
	provider.Node
	container string
	// what names it in a message.
	what string
}

func (p *podProvider) reach(ctx context.Context, target provider.Target) (*connection, reached, error) {
	if target.Companion != "" {
		return p.reachCompanion(ctx, target)
	}
	c, entry, err := p.find(ctx, target.Node)
	if err != nil {
		return nil, reached{}, err
	}
	return c, reached{entry.Node, cmp.Or(target.Container, entry.Container), "node " + target.Node}, nil
}

// reachRunning is for calls that need the pod's process.
func (p *podProvider) reachRunning(ctx context.Context, target provider.Target) (*connection, reached, error) {
	c, pod, err := p.reach(ctx, target)
	if err == nil && (pod.State == provider.Pending || pod.State == provider.Exited) {
		err = provider.Errorf(provider.ErrUnavailable, "%s is not running: it is %s", pod.what, pod.State)
	}
	return c, pod, err
}

// reachCompanion takes a pod that is ready, else one that runs, else any. Among equals it takes the newest.
func (p *podProvider) reachCompanion(ctx context.Context, target provider.Target) (*connection, reached, error) {
	c, err := p.open()
	if err != nil {
		return nil, reached{}, err
	}
	pods, err := apierr.Fetch(ctx, func() (*corev1.PodList, error) {
		return c.pods().List(ctx, metav1.ListOptions{LabelSelector: p.cluster.Selector() + "," + names.LabelCompanion + "=" + names.LabelValue(target.Companion)})
	})
	if err != nil {
		return nil, reached{}, apierr.Wrap(err, "listing the pods of companion %s", target.Companion)
	}
	var found []reached
	for i := range pods.Items {
		if pod := &pods.Items[i]; cmp.Or(target.Node, pod.Name) == pod.Name {
			found = append(found, reached{podnode.From(pod), cmp.Or(target.Container, podnode.Main(pod).Name), "pod " + pod.Name})
		}
	}
	if len(found) == 0 && target.Node != "" {
		return nil, reached{}, provider.Errorf(provider.ErrNotFound, "companion %s has no pod %q", target.Companion, target.Node)
	} else if len(found) == 0 {
		return nil, reached{}, provider.Errorf(provider.ErrNotFound, "cluster %s has no pod of a companion %q; `podscale status` lists its companions", p.cluster, target.Companion)
	}
	rank := func(pod reached) int {
		return slices.Index([]bool{pod.Ready, pod.State == provider.Running, pod.State != provider.Terminating, true}, true)
	}
	return c, slices.MinFunc(found, func(a, b reached) int { return cmp.Or(rank(a)-rank(b), b.Created.Compare(a.Created)) }), nil
}
