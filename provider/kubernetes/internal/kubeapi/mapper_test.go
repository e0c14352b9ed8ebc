package kubeapi_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"path"
	"strings"
	"testing"

	apidiscoveryv2 "k8s.io/api/apidiscovery/v2"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/restmapper"
	"sigs.k8s.io/yaml"
)

// servedGroups begins with the core group. The stale version stands for an aggregated API that is down.
const servedGroups = `
- versions:
  - version: v1
    resources:
    - resource: pods
      singularResource: pod
      shortNames: [po]
      scope: Namespaced
      responseKind: {kind: Pod}
      subresources: [{subresource: eviction, responseKind: {kind: Eviction}}]
    - {resource: services, shortNames: [svc], scope: Namespaced, responseKind: {kind: Service}}
    - {resource: nodes, shortNames: [widget], scope: Cluster, responseKind: {kind: Node}}
- metadata: {name: metrics.k8s.io}
  versions: [{version: v1, freshness: Stale}]
- metadata: {name: ray.io}
  versions:
  - version: v1
    resources: [{resource: rayclusters, shortNames: [ray], scope: Namespaced, responseKind: {kind: RayCluster}}]
  - version: v1alpha1
    resources:
    - {resource: rayclusters, scope: Namespaced, responseKind: {kind: RayCluster}}
    - {resource: widgets, singularResource: widget, scope: Cluster, responseKind: {kind: Widget}}
- metadata: {name: serving.knative.dev}
  versions:
  - version: v1
    resources:
    - {resource: services, shortNames: [ksvc], scope: Namespaced, responseKind: {kind: Service}}
    - {resource: widgets, scope: Namespaced, responseKind: {kind: Widget}}
    - {resource: twins, scope: Namespaced, responseKind: {kind: Twin}}
    - {resource: twins, scope: Namespaced, singularResource: other, responseKind: {kind: Other}}
    - {resource: nokind}
`

// discoveryServer serves servedGroups in the aggregated form, or else as a server before Kubernetes 1.30 does.
func discoveryServer(t *testing.T, aggregated bool) http.HandlerFunc {
	var all apidiscoveryv2.APIGroupDiscoveryList
	if err := yaml.UnmarshalStrict([]byte(servedGroups), &all.Items); err != nil {
		t.Fatal(err)
	}
	contentType := discovery.AcceptV2
	documents := map[string]any{
		"/api":  apidiscoveryv2.APIGroupDiscoveryList{Items: all.Items[:1]},
		"/apis": apidiscoveryv2.APIGroupDiscoveryList{Items: all.Items[1:]},
	}
	if !aggregated {
		contentType = discovery.AcceptV1
		groups, resources, _ := discovery.SplitGroupsAndResources(all)
		down := metav1.GroupVersionForDiscovery{GroupVersion: "metrics.k8s.io/v1", Version: "v1"}
		groups.Groups[1].Versions = append(groups.Groups[1].Versions, down)
		documents["/api"] = metav1.APIVersions{Versions: []string{"v1"}}
		documents["/apis"] = metav1.APIGroupList{Groups: groups.Groups[1:]}
		documents["/api/v1"] = resources[schema.GroupVersion{Version: "v1"}]
		for version, list := range resources {
			documents[path.Join("/apis", version.String())] = list
		}
	}
	return func(w http.ResponseWriter, r *http.Request) {
		document, found := documents[strings.TrimPrefix(r.URL.Path, "/behind/a/proxy")]
		if !found {
			http.Error(w, "down", http.StatusServiceUnavailable)
			return
		}
		w.Header().Set("Content-Type", contentType)
		_ = json.NewEncoder(w).Encode(document)
	}
}

func describeMapping(mapping *meta.RESTMapping, err error) string {
	if err != nil {
		return err.Error()
	}
	return fmt.Sprint(mapping.Resource, mapping.GroupVersionKind, mapping.Scope.Name())
}

func TestNamesResolveAsInKubectl(t *testing.T) {
	for form, aggregated := range map[string]bool{"aggregated": true, "plain": false} {
		t.Run(form, func(t *testing.T) {
			clients, clientset := connect(t, discoveryServer(t, aggregated))
			cached := memory.NewMemCacheClient(clientset.Discovery())
			theirs := restmapper.NewShortcutExpander(restmapper.NewDeferredDiscoveryRESTMapper(cached), cached, nil)
			ours := clients.NewMapper()
			if kind, err := ours.KindFor(schema.GroupVersionResource{Resource: "ray"}); kind.Kind != "RayCluster" {
				t.Fatalf("ray is %v, %v", kind, err)
			}
			for name := range strings.FieldsSeq(`pod pods po podlist eviction service svc ksvc svc.ray.io
				services.serving ksvc.serving ksvc.serving.knative.dev raycluster rayclusters.ray.io ray ray.ray
				widget widgets widget.serving twin twins other nokind list missing pods.metrics.k8s.io`) {
				resource := schema.ParseGroupResource(name).WithVersion("")
				got, want := fmt.Sprint(ours.KindFor(resource)), fmt.Sprint(theirs.KindFor(resource))
				if got != want {
					t.Errorf("%s: got %s, want %s", name, got, want)
				}
			}
			for name := range strings.FieldsSeq(`Pod pod Node List PodList Eviction RayCluster.ray.io Widget.ray.io
				Service Service.serving.knative.dev Pod.metrics.k8s.io Missing`) {
				for _, version := range []string{"", "v1", "v1alpha1", "v2"} {
					kind := schema.ParseGroupKind(name)
					got := describeMapping(ours.RESTMapping(kind, version))
					if want := describeMapping(theirs.RESTMapping(kind, version)); got != want {
						t.Errorf("%s in %q: got %s, want %s", name, version, got, want)
					}
				}
			}
		})
	}
}

func TestAServerThatRefusesDiscoveryIsNotAMissingKind(t *testing.T) {
	clients, _ := connect(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) })
	_, err := clients.NewMapper().KindFor(schema.GroupVersionResource{Resource: "pods"})
	if err == nil || meta.IsNoMatchError(err) {
		t.Errorf("got %v, want the server's refusal", err)
	}
}
