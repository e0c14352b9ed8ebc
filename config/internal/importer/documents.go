package importer

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	doc "github.com/podscale/podscale/internal/document"
)

var (
	// manifestKinds are kinds that a cluster may own and delete with itself: they hold no volumes and start no pods.
	manifestKinds = []string{"ConfigMap", "Secret", "Service", "ServiceAccount", "Role", "RoleBinding", "Ingress"}
	// policyGroups maps Kubernetes' own kinds that protect or limit pods to their API groups. A cluster owns these too.
	policyGroups = map[string]string{
		"NetworkPolicy":       "networking.k8s.io",
		"PodDisruptionBudget": "policy",
		"ResourceQuota":       "",
		"LimitRange":          "",
	}
	// guardKind and guardGroup match the other kinds that protect or limit. Many of those serve more than one cluster,
	// so podscale cannot make and delete them with this one.
	guardKind = regexp.MustCompile(`Polic(y|ies)|Quota|Limit|Budget|Auth|Security|Constraint|Firewall|Queue|Webhook|` +
		`^(Sidecar|DestinationRule|EnvoyFilter|BackendConfig|FrontendConfig|Middleware)$`)
	guardGroup = regexp.MustCompile(`security|policy|gatekeeper|kyverno|kueue|admissionregistration`)
	// guardLabel matches the labels with which a Namespace asks for protection.
	guardLabel = regexp.MustCompile(`^pod-security\.kubernetes\.io/enforce$|^istio-injection$|^istio\.io/`)
)

// addManifests adds the objects that share a file with a RayCluster or DaskCluster to provider.manifests.
func (im *importer) addManifests(root *yaml.Node, others []*yaml.Node) *yaml.Node {
	for _, object := range others {
		kind := doc.Text(object, "kind")
		key := cmp.Or(doc.Key(object, "kind"), &yaml.Node{Line: object.Line})
		group, isPolicy := policyGroups[kind]
		switch {
		case slices.Contains(manifestKinds, kind), isPolicy && group == apiGroup(object),
			runsRedis(root, object, others):
			im.prepareManifest(root, object, key)
			appendTo(doc.Ensure(root, "provider"), "manifests", object)
		case !im.checkKind(object):
		case guards(object):
			im.refuseUnlessStored(key, "podscale does not make this %s, and the cluster must not run without it; "+
				"apply it with kubectl, and take it out of this file", kind)
		default:
			im.warn(key, "has no effect: podscale does not make this %s; apply it with kubectl if the cluster needs it",
				cmp.Or(kind, "document"))
		}
	}
	return root
}

func (im *importer) prepareManifest(root, object, kindKey *yaml.Node) {
	switch doc.Text(object, "kind") {
	case "Secret":
		im.warn(kindKey, "the cluster's record keeps this file, so whoever can read ConfigMaps can read this Secret; "+
			"make it with kubectl instead")
	case "Ingress":
		im.upgradeIngress(object)
	case "Service":
		im.standIn(root, object, kindKey)
	case "NetworkPolicy":
		im.warn(kindKey, "translated: it is made and removed with the cluster; under `up -d` it must let the pod "+
			"labelled podscale.io/component=autoscaler reach the head")
	case "ResourceQuota", "LimitRange":
		im.warn(kindKey, "translated: it is made and removed with the cluster, and holds for the whole namespace")
	}
	im.upgradeRBAC(object)
}

// renamePolicy is for an object whose selectors have followed the cluster to a new name. It gives a policy a new name
// too, since the original may exist, would be left alone as someone else's, and would not select this cluster's pods.
func renamePolicy(object *yaml.Node, cluster string) {
	kind := doc.Text(object, "kind")
	name := doc.Get(object, "metadata", "name")
	if name != nil && (kind == "NetworkPolicy" || kind == "PodDisruptionBudget") {
		name.SetString(name.Value + "-" + cluster)
	}
}

// standIn removes the Service that the conversion generated under the name of one of the file's own.
func (im *importer) standIn(root, service, kindKey *yaml.Node) {
	name := doc.Text(service, "metadata", "name")
	generated := doc.Get(root, "provider", "services")
	i := slices.IndexFunc(doc.Items(generated), func(other *yaml.Node) bool {
		return doc.Text(other, "metadata", "name") == name
	})
	if i < 0 || apiGroup(service) != "" {
		return
	}
	generated.Content = slices.Delete(generated.Content, i, i+1)
	if len(generated.Content) == 0 {
		doc.Take(doc.Get(root, "provider"), "services")
	}
	im.warn(kindKey, "translated: it stands in, as it is written, for the Service %s that the manifest would get", name)
}

func apiGroup(object *yaml.Node) string {
	group, _, hasGroup := strings.Cut(doc.Text(object, "apiVersion"), "/")
	if !hasGroup {
		return ""
	}
	return group
}

// guards reports whether an object protects or limits something, as far as its kind and labels tell.
func guards(object *yaml.Node) bool {
	kind := doc.Text(object, "kind")
	if kind != "Namespace" {
		return guardKind.MatchString(kind) || guardGroup.MatchString(apiGroup(object))
	}
	for label := range doc.Entries(doc.Get(object, "metadata", "labels")) {
		if guardLabel.MatchString(label.Value) {
			return true
		}
	}
	return false
}
