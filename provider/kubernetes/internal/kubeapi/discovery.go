package kubeapi

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"

	apidiscoveryv2 "k8s.io/api/apidiscovery/v2"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"
)

// acceptAggregated asks for all groups with their resources in one response. A server before Kubernetes 1.30 falls
// back to plain JSON, which only names the groups.
const acceptAggregated = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,application/json"

// ServerVersion asks for the version of Kubernetes.
func (c *Clients) ServerVersion(ctx context.Context) (version.Info, error) {
	var info version.Info
	body, err := c.core.Get().AbsPath("/version").Do(ctx).Raw()
	if err != nil {
		return info, err
	}
	if err := json.Unmarshal(body, &info); err != nil {
		return info, fmt.Errorf("unable to parse the server version: %v", err)
	}
	return info, nil
}

// ServedResources lists the resources of one version of a group, without their subresources.
func (c *Clients) ServedResources(ctx context.Context, version schema.GroupVersion) ([]metav1.APIResource, error) {
	root := "/apis"
	if version.String() == "v1" {
		root = "/api"
	}
	var list metav1.APIResourceList
	if err := c.core.Get().AbsPath(root, version.String()).Do(ctx).Into(&list); err != nil {
		return nil, err
	}
	isSubresource := func(resource metav1.APIResource) bool { return strings.Contains(resource.Name, "/") }
	return slices.DeleteFunc(list.APIResources, isSubresource), nil
}

// servedVersion is one version of a group, with its resources.
type servedVersion struct {
	schema.GroupVersion
	resources []metav1.APIResource
}

// rootDocument is the response at /api or /apis. The server fills one of its fields.
type rootDocument struct {
	Aggregated   []apidiscoveryv2.APIGroupDiscovery `json:"items"`
	CoreVersions []string                           `json:"versions"`
	Groups       []metav1.APIGroup                  `json:"groups"`
}

// discover reads the whole API, in the server's order of preference. A version that does not answer is left out, so
// that one aggregated API that is down does not hide the others.
func (c *Clients) discover(ctx context.Context) ([]servedVersion, error) {
	core, err := c.discoverUnder(ctx, "/api")
	if err != nil && !apierrors.IsNotFound(err) {
		return nil, err
	}
	others, err := c.discoverUnder(ctx, "/apis")
	if err != nil {
		return nil, err
	}
	return append(core, others...), nil
}

func (c *Clients) discoverUnder(ctx context.Context, root string) ([]servedVersion, error) {
	body, err := c.core.Get().AbsPath(root).SetHeader("Accept", acceptAggregated).Do(ctx).Raw()
	if err != nil {
		return nil, err
	}
	var document rootDocument
	if err := json.Unmarshal(body, &document); err != nil {
		return nil, err
	}
	if len(document.Aggregated) > 0 {
		return document.aggregatedVersions(), nil
	}
	versions := document.namedVersions()
	var reads sync.WaitGroup
	for i := range versions {
		reads.Go(func() { versions[i].resources, _ = c.ServedResources(ctx, versions[i].GroupVersion) })
	}
	reads.Wait()
	return slices.DeleteFunc(versions, func(version servedVersion) bool { return len(version.resources) == 0 }), nil
}

func (d rootDocument) aggregatedVersions() []servedVersion {
	var versions []servedVersion
	for _, group := range d.Aggregated {
		for _, version := range group.Versions {
			if version.Freshness == apidiscoveryv2.DiscoveryFreshnessStale {
				continue
			}
			served := servedVersion{GroupVersion: schema.GroupVersion{Group: group.Name, Version: version.Version}}
			for _, resource := range version.Resources {
				// An entry with no kind only holds subresources.
				if resource.ResponseKind == nil || resource.ResponseKind.Kind == "" {
					continue
				}
				served.resources = append(served.resources, metav1.APIResource{
					Name:         resource.Resource,
					SingularName: resource.SingularResource,
					ShortNames:   resource.ShortNames,
					Kind:         resource.ResponseKind.Kind,
					Namespaced:   resource.Scope == apidiscoveryv2.ScopeNamespace,
				})
			}
			versions = append(versions, served)
		}
	}
	return versions
}

// namedVersions returns the versions that a plain document names, with no resources yet.
func (d rootDocument) namedVersions() []servedVersion {
	var versions []servedVersion
	add := func(group, version string) {
		versions = append(versions, servedVersion{GroupVersion: schema.GroupVersion{Group: group, Version: version}})
	}
	for _, version := range d.CoreVersions {
		add("", version)
	}
	for _, group := range d.Groups {
		preferred := group.PreferredVersion.Version
		if preferred != "" {
			add(group.Name, preferred)
		}
		for _, version := range group.Versions {
			if version.Version != preferred {
				add(group.Name, version.Version)
			}
		}
	}
	return versions
}
