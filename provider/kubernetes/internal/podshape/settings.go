package podshape

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/podscale/podscale/internal/document"
	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/names"
)

// Settings is the cluster file's provider block.
type Settings struct {
	Type            string                   `json:"type" doc:"The provider plugin: podscale-provider-TYPE, beside podscale or on PATH."`
	Namespace       string                   `json:"namespace" doc:"Where the cluster runs. -n wins over this, and this over the context."`
	Kubeconfig      string                   `json:"kubeconfig" doc:"The kubeconfig to use instead of KUBECONFIG."`
	Context         string                   `json:"context" doc:"The kubeconfig's context to use."`
	Services        []corev1.Service         `json:"services" doc:"Services to make with the cluster."`
	ServiceAccount  *corev1.ServiceAccount   `json:"autoscaler_service_account" doc:"A ServiceAccount to make with the cluster."`
	Role            *rbacv1.Role             `json:"autoscaler_role" doc:"A Role to make with the cluster."`
	RoleBinding     *rbacv1.RoleBinding      `json:"autoscaler_role_binding" doc:"A RoleBinding to make with the cluster."`
	Manifests       []*yaml.Node             `json:"manifests" doc:"Any other objects to make with the cluster."`
	Volumes         map[string]Volume        `json:"volumes" doc:"Shared storage, by name. It outlives the cluster."`
	Companions      map[string]CompanionSpec `json:"companions" doc:"What runs beside the nodes, by name."`
	ExposeDashboard *Expose                  `json:"expose_dashboard" doc:"A way in to the head's dashboard from outside."`
	Patches         []Patch                  `json:"patches" doc:"Strategic merge patches for the nodes' pods, applied in order."`
	Object          *provider.ObjectRef      `json:"object" doc:"A RayCluster through which KubeRay makes the pods. Its name defaults to the cluster's."`
	Dedicated       *Dedicated               `json:"dedicated" doc:"Tolerations and affinity for a dedicated pool of machines."`
}

// Patch changes the pods of all nodes, of a role or of a type.
type Patch struct {
	Role     string     `json:"role" doc:"Only nodes of this role." enum:"head,worker"`
	NodeType string     `json:"node_type" doc:"Only nodes of this type."`
	Patch    *yaml.Node `json:"patch" doc:"A part of a Pod. A container with no name, or named main, is the main one."`
}

// Connection reads the keys that say where the cluster is. Mistakes are left for [NewShaper] to report.
func Connection(text []byte) (namespace, context, kubeconfig string) {
	root := new(report).parse(text)
	return document.Text(root, "namespace"), document.Text(root, "context"), document.Text(root, "kubeconfig")
}

// Shaper makes one cluster's pods.
type Shaper struct {
	Cluster   names.Cluster
	Namespace string
	Settings  Settings
	// Objects are those that Settings spells out, and Data those that hold stored data.
	Objects, Data []Object
	Companions    []*Companion
	// ExistingClaims are those that Settings only names.
	ExistingClaims []string

	taken map[string]bool
}

// NewShaper reads and checks a provider block for a cluster in a namespace.
func NewShaper(cluster names.Cluster, namespace string, text []byte) (*Shaper, []provider.Problem) {
	var r report
	s := &Shaper{Cluster: cluster, Namespace: namespace, taken: map[string]bool{"Service " + cluster.Head(): true}}
	r.take(document.Decode(r.parse(text), &s.Settings))
	settings := &s.Settings
	if namespace == settings.Namespace && len(validation.IsDNS1123Label(namespace)) > 0 {
		r.fail([]string{"namespace"}, "%q is not a namespace's name, which has lower-case letters, digits and '-'; fill it in, or pass -n", namespace)
	}
	s.readVolumes(&r)
	s.readCompanions(&r)
	s.readDashboard(&r)
	s.readObjects(&r)
	for i := range settings.Patches {
		settings.Patches[i].check(&r, []string{"patches", strconv.Itoa(i)})
	}
	settings.Dedicated.check(&r)
	s.checkObjectRef(&r)
	return s, r.problems
}

// ObjectName is the RayCluster that backs the cluster, or "".
func (s *Shaper) ObjectName() string {
	if s.Settings.Object == nil {
		return ""
	}
	return cmp.Or(s.Settings.Object.Name, s.Cluster.Base())
}

func (s *Shaper) checkObjectRef(r *report) {
	const longestName = 53 // KubeRay's
	switch object := s.Settings.Object; {
	case object == nil:
	case strings.HasPrefix(object.Kind, "Dask"):
		r.fail([]string{"object", "kind"}, "the Dask operator has no field for removing a chosen worker, so scaling down could lose work; "+
			"run the manifest as plain pods with `podscale up`, or use `podscale objects`")
	case object.Kind != "RayCluster":
		r.fail([]string{"object", "kind"}, "must be RayCluster, not %q", object.Kind)
	case len(s.ObjectName()) > longestName:
		r.fail([]string{"object", "name"}, "is past KubeRay's limit of %d characters", longestName)
	default:
		r.invalid([]string{"object", "name"}, s.ObjectName(), validation.IsDNS1035Label(s.ObjectName()))
	}
}

// CheckTypes reports settings for nodes that the cluster does not have.
func (s *Shaper) CheckTypes(types []string, hasHead bool) []provider.Problem {
	var r report
	check := func(name string, path ...string) {
		if name != "" && len(types) > 0 && !slices.Contains(types, name) {
			r.fail(path, "there is no node type %q%s", name, document.Suggest(name, types))
		}
	}
	for i, patch := range s.Settings.Patches {
		check(patch.NodeType, "patches", strconv.Itoa(i), "node_type")
	}
	for name, volume := range s.Settings.Volumes {
		for i, nodeType := range volume.NodeTypes {
			check(nodeType, "volumes", name, "node_types", strconv.Itoa(i))
		}
	}
	if s.Settings.ExposeDashboard != nil && len(types) > 0 && !hasHead {
		r.fail([]string{"expose_dashboard"}, "the cluster has no head")
	}
	return r.problems
}

// adoptNamespace moves an object that names the file's namespace, or none, to the cluster's.
func (s *Shaper) adoptNamespace(r *report, path []string, namespace *string) {
	if named := *namespace; named != "" && named != s.Namespace && named != s.Settings.Namespace {
		r.fail(path, "names the namespace %q, but the cluster is in %q; remove this key", named, s.Namespace)
	}
	*namespace = s.Namespace
}

func (s *Shaper) checkNamed(r *report, path []string, kind *metav1.TypeMeta, meta *metav1.ObjectMeta, version, wantKind string, legal func(string) []string) {
	s.checkObject(r, path, kind, meta, version, wantKind)
	if meta.Name == "" {
		r.fail(at(path, "metadata", "name"), "a %s needs a name", wantKind)
	} else if legal != nil {
		r.invalid(at(path, "metadata", "name"), meta.Name, legal(meta.Name))
	}
}

// checkObject checks an object's kind and metadata, and fills in what a file may leave out.
func (s *Shaper) checkObject(r *report, path []string, kind *metav1.TypeMeta, meta *metav1.ObjectMeta, version, wantKind string) {
	if cmp.Or(kind.Kind, wantKind) != wantKind {
		r.fail(at(path, "kind"), "expected %s, found %q", wantKind, kind.Kind)
	} else if cmp.Or(kind.APIVersion, version) != version {
		r.fail(at(path, "apiVersion"), "expected %s, found %q", version, kind.APIVersion)
	}
	*kind = metav1.TypeMeta{APIVersion: version, Kind: wantKind}
	s.adoptNamespace(r, at(path, "metadata", "namespace"), &meta.Namespace)
	checkLabels(r, at(path, "metadata", "labels"), meta.Labels)
	// What the server filled in, if the object was copied from a live one, must not be sent back.
	*meta = metav1.ObjectMeta{
		Name: meta.Name, GenerateName: meta.GenerateName, Namespace: meta.Namespace,
		Labels: meta.Labels, Annotations: meta.Annotations, Finalizers: meta.Finalizers,
	}
}

func checkLabels(r *report, path []string, labels map[string]string) {
	for key, value := range labels {
		r.invalid(at(path, key), key, validation.IsQualifiedName(key))
		r.invalid(at(path, key), value, validation.IsValidLabelValue(string(withPodName([]byte(value), "x"))))
	}
}
