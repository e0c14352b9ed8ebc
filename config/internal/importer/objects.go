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

// idleCommand matches a command that only keeps a container alive. Ray's former Kubernetes provider needed one,
// because it started Ray later, with kubectl exec.
var idleCommand = regexp.MustCompile(
	`\bsleep +(infinity|inf|\d{3,}|\d+d)\b|\btail +-f +/dev/null|while +(true|:) *; *do +sleep`)

func firstContainer(pod *yaml.Node) *yaml.Node { return doc.Get(pod, "spec", "containers", "0") }

func containerCount(pod *yaml.Node) int { return len(doc.Items(doc.Get(pod, "spec", "containers"))) }

// markFirstContainerAsMain annotates a pod that has sidecars with its main container. The Ray and Dask operators
// always use the first container, whereas podscale might otherwise pick a sidecar because of its name.
func markFirstContainerAsMain(pod *yaml.Node) {
	if name := doc.Text(firstContainer(pod), "name"); name != "" && containerCount(pod) > 1 {
		doc.Set(doc.Ensure(pod, "metadata", "annotations"), "kubectl.kubernetes.io/default-container", name)
	}
}

// commandOf returns a container's command followed by its args, and the key at which to report on them.
func commandOf(container *yaml.Node) (words []string, key *yaml.Node) {
	words = slices.Concat(doc.Strings(doc.Get(container, "command")), doc.Strings(doc.Get(container, "args")))
	return words, cmp.Or(doc.Key(container, "command"), doc.Key(container, "args"))
}

func dropCommand(container *yaml.Node) {
	doc.Take(container, "command")
	doc.Take(container, "args")
}

// cleanPod removes what podscale sets itself from a node's pod: its name and, for Ray, an idle command.
func (im *importer) cleanPod(pod *yaml.Node, isRay bool) {
	metadata := doc.Get(pod, "metadata")
	im.drop(metadata, "podscale names each node after its cluster and type", "name", "generateName")
	if metadata != nil && metadata.Kind == yaml.MappingNode && len(metadata.Content) == 0 {
		doc.Take(pod, "metadata")
	}
	words, key := commandOf(firstContainer(pod))
	if isRay && containerCount(pod) == 1 && idleCommand.MatchString(strings.Join(words, " ")) {
		dropCommand(firstContainer(pod))
		im.warn(key, "has no effect: podscale gives the container its command")
	}
}

// upgradeRBAC changes an alpha or beta RBAC apiVersion, which Kubernetes no longer serves, to v1.
func (im *importer) upgradeRBAC(object *yaml.Node) {
	const v1 = "rbac.authorization.k8s.io/v1"
	if version := doc.Text(object, "apiVersion"); strings.HasPrefix(version, v1) && version != v1 {
		key := doc.Set(object, "apiVersion", v1)
		im.warn(key, "translated to %s", v1)
	}
}

// upgradeIngress converts a v1beta1 Ingress, which Kubernetes no longer serves, to networking.k8s.io/v1.
func (im *importer) upgradeIngress(ingress *yaml.Node) {
	if !strings.HasSuffix(doc.Text(ingress, "apiVersion"), "/v1beta1") {
		return
	}
	key := doc.Set(ingress, "apiVersion", "networking.k8s.io/v1")
	im.warn(key, "translated to networking.k8s.io/v1")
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
		portField := "name"
		if _, err := strconv.Atoi(doc.Text(backend, "servicePort")); err == nil {
			portField = "number"
		}
		move(backend, "serviceName", doc.Ensure(backend, "service"), "name")
		move(backend, "servicePort", doc.Ensure(backend, "service", "port"), portField)
	}
}

// convertEnvelope converts what RayCluster and DaskCluster manifests have in common, which is everything outside their
// spec. It returns the new cluster file, and the spec for the caller to convert.
func (im *importer) convertEnvelope(manifest *yaml.Node, framework string) (root, specKey, spec *yaml.Node) {
	kindKey, kind := doc.Take(manifest, "kind")
	im.warn(kindKey, "translated: this %s runs as plain pods, with no operator", kind.Value)
	doc.Take(manifest, "apiVersion")
	_, metadata := doc.Take(manifest, "metadata")
	root = doc.Map(
		"cluster_name", im.options.FileName,
		"framework", framework,
		"provider", doc.Map("type", "kubernetes"),
	)
	if doc.IsNull(doc.Get(metadata, "name")) && im.options.Name == "" {
		im.warn(kindKey, "this %s has no metadata.name, so it is named %q, after its file",
			kind.Value, im.options.FileName)
	}
	move(metadata, "name", root, "cluster_name")
	move(metadata, "namespace", doc.Get(root, "provider"), "namespace")
	specKey, spec = im.takeMap(manifest, kindKey, "spec")
	if framework == "dask" {
		// The Dask operator copies these to the pods. convertDaskCluster finds them in the spec, and does the same.
		for _, name := range []string{"labels", "annotations"} {
			move(metadata, name, spec, name)
		}
	}
	// A manifest exported with kubectl has fields that the API server set. They get one warning between them.
	firstServerKey, _ := doc.Take(manifest, "status")
	for _, name := range []string{
		"uid", "resourceVersion", "generation", "creationTimestamp", "managedFields", "selfLink",
	} {
		key, _ := doc.Take(metadata, name)
		firstServerKey = cmp.Or(firstServerKey, key)
	}
	im.warn(firstServerKey, "has no effect, nor has the rest of what the API server filled in")
	im.reportUnused(metadata, "name", "namespace")
	im.reportUnused(manifest, "spec", "metadata")
	return root, specKey, spec
}
