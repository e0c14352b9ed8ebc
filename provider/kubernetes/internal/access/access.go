// Package access runs commands in a cluster's pods, reads their logs, and connects to their ports.
package access

import (
	"cmp"
	"context"
	"net/url"
	"slices"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/apierr"
	"github.com/podscale/podscale/provider/kubernetes/internal/backend"
	"github.com/podscale/podscale/provider/kubernetes/internal/kube"
	"github.com/podscale/podscale/provider/kubernetes/internal/names"
	"github.com/podscale/podscale/provider/kubernetes/internal/podnode"
)

// Access implements [provider.Access].
type Access struct {
	connector *kube.Connector
	source    backend.Source
}

// New returns the access to the pods of the connector's cluster.
func New(connector *kube.Connector, source backend.Source) *Access {
	return &Access{connector: connector, source: source}
}

// targetPod is the pod and the container that a [provider.Target] resolves to.
type targetPod struct {
	provider.Node
	container string
	// description names the pod in messages.
	description string
}

func (a *Access) resolve(ctx context.Context, target provider.Target) (*kube.Client, targetPod, error) {
	client, err := a.connector.ForCluster()
	if err != nil {
		return nil, targetPod{}, err
	}
	var pod targetPod
	if target.Companion != "" {
		pod, err = findCompanionPod(ctx, client, target)
	} else {
		pod, err = a.findNodePod(ctx, target)
	}
	return client, pod, err
}

// resolveRunning is resolve for the calls that need the pod's process to be running.
func (a *Access) resolveRunning(ctx context.Context, target provider.Target) (*kube.Client, targetPod, error) {
	client, pod, err := a.resolve(ctx, target)
	if err == nil && (pod.State == provider.Pending || pod.State == provider.Exited) {
		err = provider.Errorf(provider.ErrUnavailable, "%s is not running: it is %s", pod.description, pod.State)
	}
	return client, pod, err
}

func (a *Access) findNodePod(ctx context.Context, target provider.Target) (targetPod, error) {
	nodes, err := a.source.Backend(ctx)
	if err != nil {
		return targetPod{}, err
	}
	entry, err := nodes.Find(ctx, target.Node)
	if err != nil {
		return targetPod{}, err
	}
	return targetPod{
		Node:        entry.Node,
		container:   cmp.Or(target.Container, entry.Container),
		description: "node " + target.Node,
	}, nil
}

// findCompanionPod returns the companion's pod that the target names, or else its healthiest pod.
// Among equally healthy pods it takes the newest.
func findCompanionPod(ctx context.Context, client *kube.Client, target provider.Target) (targetPod, error) {
	selector := client.Cluster.Selector() + "," + names.LabelCompanion + "=" + names.LabelValue(target.Companion)
	pods, err := client.ListPods(ctx, selector)
	if err != nil {
		return targetPod{}, apierr.Wrap(err, "listing the pods of companion %s", target.Companion)
	}
	var candidates []targetPod
	for i := range pods {
		pod := &pods[i]
		if target.Node == "" || target.Node == pod.Name {
			candidates = append(candidates, targetPod{
				Node:        podnode.From(pod),
				container:   cmp.Or(target.Container, podnode.Main(pod).Name),
				description: "pod " + pod.Name,
			})
		}
	}
	switch {
	case len(candidates) == 0 && target.Node != "":
		return targetPod{}, provider.Errorf(provider.ErrNotFound,
			"companion %s has no pod %q", target.Companion, target.Node)
	case len(candidates) == 0:
		return targetPod{}, provider.Errorf(provider.ErrNotFound,
			"cluster %s has no pod of a companion %q; `podscale status` lists its companions",
			client.Cluster, target.Companion)
	}
	return slices.MinFunc(candidates, func(a, b targetPod) int {
		return cmp.Or(healthRank(a.Node)-healthRank(b.Node), b.Created.Compare(a.Created))
	}), nil
}

// healthRank is lower for a healthier pod.
func healthRank(node provider.Node) int {
	switch {
	case node.Ready:
		return 0
	case node.State == provider.Running:
		return 1
	case node.State != provider.Terminating:
		return 2
	}
	return 3
}

func subresourceURL(client *kube.Client, pod, subresource string) *url.URL {
	return client.Streaming.PodURL(client.Namespace, pod, subresource)
}
