package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/apierr"
	"github.com/podscale/podscale/provider/kubernetes/internal/kube"
)

// namespacesAtOnce bounds the load of a survey that must ask each namespace by itself.
const namespacesAtOnce = 8

// Surveyor implements [provider.Surveyor]. It chooses the namespaces in which to look for clusters.
type Surveyor struct {
	connector *kube.Connector
	target    kube.Target
}

// NewSurveyor returns the surveyor of the connector's API server.
func NewSurveyor(connector *kube.Connector, target kube.Target) *Surveyor {
	return &Surveyor{connector: connector, target: target}
}

// Survey implements [provider.Surveyor].
func (s *Surveyor) Survey(ctx context.Context, options provider.SurveyOptions) ([]provider.SurveyedCluster, error) {
	client, err := s.connector.ForNamespace()
	if err != nil {
		return nil, err
	}
	if !options.AllNamespaces {
		return surveyNamespace(ctx, client, client.Namespace)
	}
	clusters, err := surveyNamespace(ctx, client, metav1.NamespaceAll)
	if !errors.Is(err, provider.ErrDenied) {
		return clusters, err
	}
	namespaces, err := listNamespaces(ctx, client)
	if errors.Is(err, provider.ErrDenied) {
		namespaces = s.target.KnownNamespaces()
		client.Log.Warnf("you may not list namespaces, so this covers only the current one and those of the "+
			"kubeconfig's contexts: %s", strings.Join(namespaces, ", "))
	} else if err != nil {
		return nil, err
	}
	return surveyEach(ctx, client, namespaces)
}

// surveyNamespace returns the clusters of one namespace, or of [metav1.NamespaceAll], with their statuses.
func surveyNamespace(ctx context.Context, client *kube.Client, namespace string) ([]provider.SurveyedCluster, error) {
	scoped := *client
	scoped.Namespace = namespace
	clusters, err := findClusters(ctx, &scoped)
	if err != nil {
		return nil, err
	}
	return clusters, addStatuses(ctx, &scoped, clusters)
}

// surveyEach skips the namespaces that refuse. It fails if all do, since an empty list would then mislead.
func surveyEach(ctx context.Context, client *kube.Client, namespaces []string) ([]provider.SurveyedCluster, error) {
	found := make([][]provider.SurveyedCluster, len(namespaces))
	refusals := make([]error, len(namespaces))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(namespacesAtOnce)
	for i, namespace := range namespaces {
		group.Go(func() error {
			clusters, err := surveyNamespace(ctx, client, namespace)
			if errors.Is(err, provider.ErrDenied) {
				client.Log.Debugf("skipping namespace %s: %v", namespace, err)
				refusals[i] = err
				return nil
			}
			found[i] = clusters
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	if len(refusals) > 0 && !slices.Contains(refusals, nil) {
		return nil, fmt.Errorf("no namespace lets you list its clusters: %w", refusals[0])
	}
	return slices.Concat(found...), nil
}

// listNamespaces returns the names of all namespaces, sorted.
func listNamespaces(ctx context.Context, client *kube.Client) ([]string, error) {
	resource := client.Applier.Metadata.Resource(corev1.SchemeGroupVersion.WithResource("namespaces"))
	list, err := apierr.Fetch(ctx, func() (*metav1.PartialObjectMetadataList, error) {
		return resource.List(ctx, metav1.ListOptions{})
	})
	if err != nil {
		return nil, apierr.Wrap(err, "listing namespaces")
	}
	var namespaces []string
	for _, namespace := range list.Items {
		namespaces = append(namespaces, namespace.Name)
	}
	slices.Sort(namespaces)
	return namespaces, nil
}
