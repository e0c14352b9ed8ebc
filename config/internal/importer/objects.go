package importer

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	doc "github.com/podscale/podscale/internal/document"
)

// idleCommand matches what kept an old pod alive until Ray was started in it.
var idleCommand = regexp.MustCompile(`\bsleep +(infinity|inf|\d{3,}|\d+d)\b|\btail +-f +/dev/null|while +(true|:) *; *do +sleep`)

func firstContainer(pod *yaml.Node) *yaml.Node { return doc.Get(pod, "spec", "containers", "0") }

// firstIsMain keeps a sidecar's name from making it the main container: to the operators, that is always the first.
func firstIsMain(pod *yaml.Node) {
	if name := doc.Text(firstContainer(pod), "name"); name != "" && len(doc.Items(doc.Get(pod, "spec", "containers"))) > 1 {
		doc.Set(doc.Ensure(pod, "metadata", "annotations"), "kubectl.kubernetes.io/default-container", name)
	}
}

func commandOf(container *yaml.Node) (words []string, key *yaml.Node) {
	return slices.Concat(doc.Strings(doc.Get(container, "command")), doc.Strings(doc.Get(container, "args"))), cmp.Or(doc.Key(container, "command"), doc.Key(container, "args"))
}

func dropCommand(container *yaml.Node) {
	doc.Take(container, "command")
	doc.Take(container, "args")
}

// pod removes from a node's pod what podscale decides.
func (im *importer) pod(pod *yaml.Node, isRay bool) {
	metadata := doc.Get(pod, "metadata")
	im.drop(metadata, "podscale names each node after its cluster and type", "name", "generateName")
	if metadata != nil && metadata.Kind == yaml.MappingNode && len(metadata.Content) == 0 {
		doc.Take(pod, "metadata")
	}
	if words, key := commandOf(firstContainer(pod)); isRay && len(doc.Items(doc.Get(pod, "spec", "containers"))) == 1 && idleCommand.MatchString(strings.Join(words, " ")) {
		dropCommand(firstContainer(pod))
		im.warn(key, "has no effect: podscale gives the container its command")
	}
}

func (im *importer) rbac(object *yaml.Node) {
	if version := doc.Text(object, "apiVersion"); strings.HasPrefix(version, "rbac.authorization.k8s.io/v1") && version != "rbac.authorization.k8s.io/v1" {
		im.warn(doc.Set(object, "apiVersion", "rbac.authorization.k8s.io/v1"), "translated to rbac.authorization.k8s.io/v1")
	}
}

// ingress rewrites one of the beta versions, which Kubernetes no longer serves.
func (im *importer) ingress(ingress *yaml.Node) {
	if !strings.HasSuffix(doc.Text(ingress, "apiVersion"), "/v1beta1") {
		return
	}
	im.warn(doc.Set(ingress, "apiVersion", "networking.k8s.io/v1"), "translated to networking.k8s.io/v1")
	spec := doc.Get(ingress, "spec")
	move(spec, "backend", spec, "defaultBackend")
	backends := []*yaml.Node{doc.Get(spec, "defaultBackend")}
	for _, rule := range doc.Items(doc.Get(spec, "rules")) {
		for _, path := range doc.Items(doc.Get(rule, "http", "paths")) {
			setDefault(path, "pathType", "ImplementationSpecific")
			backends = append(backends, doc.Get(path, "backend"))
		}
	}
	for _, backend := range backends {
		if doc.Get(backend, "serviceName") == nil {
			continue
		}
		_, err := strconv.Atoi(doc.Text(backend, "servicePort"))
		move(backend, "serviceName", doc.Ensure(backend, "service"), "name")
		move(backend, "servicePort", doc.Ensure(backend, "service", "port"), map[bool]string{true: "number", false: "name"}[err == nil])
	}
}

// manifestKinds are those that a cluster can own: they hold no stored data, and start no pods.
var manifestKinds = []string{"ConfigMap", "Secret", "Service", "ServiceAccount", "Role", "RoleBinding", "Ingress"}

// withManifests gives a cluster the other objects of its file.
func (im *importer) withManifests(root *yaml.Node, others []*yaml.Node) *yaml.Node {
	for _, object := range others {
		kind, key := doc.Text(object, "kind"), cmp.Or(doc.Key(object, "kind"), &yaml.Node{Line: object.Line})
		if !slices.Contains(manifestKinds, kind) {
			im.warn(key, "has no effect: podscale does not make this %s; apply it with kubectl if the cluster needs it", cmp.Or(kind, "document"))
			continue
		}
		switch kind {
		case "Secret":
			im.warn(key, "the cluster's record keeps this file, so whoever can read ConfigMaps can read this Secret; make it with kubectl instead")
		case "Ingress":
			im.ingress(object)
		}
		im.rbac(object)
		appendTo(doc.Ensure(root, "provider"), "manifests", object)
	}
	return root
}

// clusterOf begins a cluster file from a manifest, and returns the manifest's spec.
func (im *importer) clusterOf(manifest *yaml.Node, framework string) (root, specKey, spec *yaml.Node) {
	kindKey, kind := doc.Take(manifest, "kind")
	im.warn(kindKey, "translated: this %s runs as plain pods, with no operator", kind.Value)
	doc.Take(manifest, "apiVersion")
	_, metadata := doc.Take(manifest, "metadata")
	root = doc.Map("cluster_name", im.options.FileName, "framework", framework, "provider", doc.Map("type", "kubernetes"))
	move(metadata, "name", root, "cluster_name")
	move(metadata, "namespace", doc.Get(root, "provider"), "namespace")
	specKey, spec = im.section(manifest, kindKey, "spec")
	if framework == "dask" { // its operator passes these on to the pods
		for _, name := range []string{"labels", "annotations"} {
			move(metadata, name, spec, name)
		}
	}
	exported, _ := doc.Take(manifest, "status")
	for _, name := range []string{"uid", "resourceVersion", "generation", "creationTimestamp", "managedFields", "selfLink"} {
		key, _ := doc.Take(metadata, name)
		exported = cmp.Or(exported, key)
	}
	im.warn(exported, "has no effect, nor has the rest of what the API server filled in")
	im.dropRest(metadata, "name", "namespace")
	im.dropRest(manifest, "spec", "metadata")
	return root, specKey, spec
}
