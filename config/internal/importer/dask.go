package importer

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/api/resource"

	doc "github.com/podscale/podscale/internal/document"
)

// podSpecMaximum is for a form that says nothing of size. It is low, since demand now launches workers by itself.
const podSpecMaximum = 10

var (
	renamedDaskWords = map[string]string{
		"dask-worker": "dask worker", "dask-scheduler": "dask scheduler", "--nprocs": "--nworkers", "--no-bokeh": "--no-dashboard",
		"--bokeh": "--dashboard", "--bokeh-port": "--dashboard-address", "--dashboard-port": "--dashboard-address", "--bokeh-prefix": "--dashboard-prefix",
		"--reconnect": "", "--no-reconnect": "",
	}
	daskWord = regexp.MustCompile(`[^\s=;&|'"/]+/?`)
	// A value runs to the next flag, since that of --resources may have spaces.
	daskFlag     = regexp.MustCompile(`--(nthreads|nworkers|resources)[= ]((?:[^-]|\b-\b)*)`)
	daskResource = regexp.MustCompile(`([^\s,='"]+)=([0-9.e+]+)`)
)

// quantity makes a number of a Kubernetes quantity, and leaves anything else for the loader to refuse.
func quantity(node *yaml.Node) *yaml.Node {
	if parsed, err := resource.ParseQuantity(doc.Text(node)); err == nil && len(node.Value) < 20 && !strings.ContainsAny(node.Value, "eE") {
		return doc.Value(parsed.AsFloat64Slow())
	}
	return node
}

// daskPod rewrites the worker spec of dask-kubernetes' classic KubeCluster, and adds a scheduler like it.
func (im *importer) daskPod(pod *yaml.Node) *yaml.Node {
	root := doc.Map("cluster_name", im.options.FileName, "framework", "dask", "max_workers", podSpecMaximum, "provider", doc.Map("type", "kubernetes"))
	im.warn(cmp.Or(doc.Key(pod, "kind"), doc.Key(pod, "spec")), "translated: this pod is the node type \"worker\" of a Dask cluster, "+
		"with a scheduler added that runs plain `dask scheduler`, and at most %d workers; `podscale convert` prints a file in which to change that", podSpecMaximum)
	metadata := doc.Get(pod, "metadata")
	im.warn(move(metadata, "name", root, "cluster_name"), "translated to cluster_name")
	move(metadata, "namespace", doc.Get(root, "provider"), "namespace")
	worker := im.daskNode(pod)

	scheduler := doc.Clone(pod)
	main := firstContainer(scheduler)
	dropCommand(main)
	for _, key := range []string{"ports", "readinessProbe", "livenessProbe", "startupProbe"} {
		doc.Take(main, key)
	}
	for _, sizes := range doc.Entries(doc.Get(main, "resources")) {
		for name := range doc.Entries(doc.Clone(sizes)) {
			if strings.Contains(name.Value, "/") { // an accelerator
				doc.Take(sizes, name.Value)
			}
		}
	}
	doc.Set(root, "head_node_type", "scheduler")
	doc.Set(root, typesKey, doc.Map("scheduler", doc.Map("node_config", scheduler), "worker", worker))
	return root
}

// daskNode makes a node type of a pod that has its own Dask command. What that command says the worker offers becomes the type's resources.
func (im *importer) daskNode(pod *yaml.Node) *yaml.Node {
	im.pod(pod, false)
	firstIsMain(pod)
	main := firstContainer(pod)
	im.daskCommand(main, "command")
	im.daskCommand(main, "args")
	words, _ := commandOf(main)
	nodeType, counts := doc.Map(), map[string]float64{"nworkers": 1}
	flags := daskFlag.FindAllStringSubmatch(strings.Join(words, " "), -1)
	for _, flag := range flags {
		first, _, _ := strings.Cut(strings.TrimSpace(flag[2]), " ")
		if n, err := strconv.ParseUint(strings.Trim(first, `'";`), 10, 16); err == nil && n > 0 {
			counts[flag[1]] = float64(n)
		} else if flag[1] == "nworkers" {
			counts["auto"] = 1 // as many as the pod has CPUs for
		}
	}
	if counts["nthreads"] > 0 && counts["auto"] == 0 {
		doc.Set(doc.Ensure(nodeType, "resources"), "CPU", counts["nthreads"]*counts["nworkers"])
	}
	for _, flag := range flags {
		for _, pair := range daskResource.FindAllStringSubmatch(flag[2], -1) {
			if amount, err := strconv.ParseFloat(pair[2], 64); err == nil && flag[1] == "resources" {
				doc.Set(doc.Ensure(nodeType, "resources"), pair[1], amount*counts["nworkers"])
			}
		}
	}
	doc.Set(nodeType, "node_config", pod)
	return nodeType
}

// daskCommand brings the names in a list of words up to date. A word may be a whole script.
func (im *importer) daskCommand(container *yaml.Node, key string) {
	var words []*yaml.Node
	var notes []string
	for _, word := range doc.Items(doc.Get(container, key)) {
		updated := daskWord.ReplaceAllStringFunc(word.Value, func(name string) string {
			renamed, old := renamedDaskWords[name]
			if !old {
				return name
			}
			notes = append(notes, name+" is now "+cmp.Or(renamed, "gone"))
			return renamed
		})
		switch {
		case updated == word.Value:
			words = append(words, word)
		case strings.Contains(word.Value, " "):
			words = append(words, doc.Value(updated))
		default:
			words = append(words, doc.Items(doc.Value(strings.Fields(updated)))...)
		}
	}
	if len(notes) > 0 {
		im.warn(doc.Set(container, key, words), "translated: %s", strings.Join(notes, "; "))
	}
}

// daskCluster rewrites the Dask operator's manifest, and takes its groups and its autoscaler from among the others.
func (im *importer) daskCluster(manifest *yaml.Node, others *[]*yaml.Node) *yaml.Node {
	root, specKey, spec := im.clusterOf(manifest, "dask")
	name, types := doc.Text(root, "cluster_name"), doc.Map()
	doc.Set(root, "head_node_type", "scheduler")
	doc.Set(root, typesKey, types)
	inherited := doc.Map()
	move(spec, "labels", inherited, "labels")
	move(spec, "annotations", inherited, "annotations")
	addGroup := func(typeName, component string, parent, parentKey *yaml.Node) {
		key, group := im.section(parent, parentKey, component)
		put(types, typeName, im.daskGroup(root, group, key, inherited, component), key)
	}
	addGroup("scheduler", "scheduler", spec, specKey)
	addGroup("worker", "worker", spec, specKey)
	im.dropRest(spec, "scheduler", "worker")
	*others = slices.DeleteFunc(*others, func(object *yaml.Node) bool {
		kind, objectSpec := doc.Text(object, "kind"), doc.Get(object, "spec")
		if doc.Text(objectSpec, "cluster") != name || kind != "DaskWorkerGroup" && kind != "DaskAutoscaler" {
			return false
		}
		switch group := doc.Text(object, "metadata", "name"); {
		case kind == "DaskAutoscaler":
			move(objectSpec, "minimum", doc.Get(types, "worker"), "min_workers")
			move(objectSpec, "maximum", doc.Get(types, "worker"), "max_workers")
			im.warn(doc.Key(object, "kind"), "translated to the limits of the node type \"worker\", in place of its replicas")
		case doc.Get(types, group) != nil:
			im.fail(doc.Key(object, "kind"), "each group needs a name of its own, and %q is taken", group)
		default:
			addGroup(group, "worker", objectSpec, doc.Key(object, "spec"))
			im.warn(doc.Key(object, "kind"), "translated to the node type %q", group)
		}
		doc.Take(objectSpec, "cluster")
		im.dropRest(objectSpec, "worker", "minimum", "maximum")
		return true
	})
	return root
}

func (im *importer) daskGroup(root, group, groupKey, inherited *yaml.Node, component string) *yaml.Node {
	name, pod := doc.Text(root, "cluster_name"), doc.Map()
	move(group, "metadata", pod, "metadata")
	specKey, spec := im.section(group, groupKey, "spec")
	put(pod, "spec", spec, specKey)
	for section, entries := range doc.Entries(inherited) {
		for key, value := range doc.Entries(entries) {
			if strings.HasPrefix(key.Value, "kopf.zalando.org") || strings.HasPrefix(key.Value, "kubectl.kubernetes.io") {
				im.warn(key, "has no effect: it is not meant for pods")
			} else {
				setDefault(doc.Ensure(pod, "metadata", section.Value), key.Value, doc.Clone(value))
			}
		}
	}
	// The manifest's own Service selects by the operator's labels.
	cluster := cmp.Or(im.options.Name, name)
	if shortName.MatchString(cluster) {
		name = cluster
	}
	labels := doc.Ensure(pod, "metadata", "labels")
	doc.Set(labels, "dask.org/cluster-name", name)
	doc.Set(labels, "dask.org/component", component)
	nodeType := im.daskNode(pod)
	if component == "worker" {
		replicas, key := im.number(group, "replicas", 1)
		put(nodeType, "min_workers", replicas, key)
		put(nodeType, "max_workers", replicas, key)
	} else if key, service := doc.Take(group, "service"); service != nil {
		if doc.Get(service, "selector", "dask.org/cluster-name") != nil {
			doc.Set(doc.Get(service, "selector"), "dask.org/cluster-name", name)
		}
		object := doc.Map("metadata", doc.Map("name", name+"-scheduler"))
		put(object, "spec", service, key)
		appendTo(doc.Get(root, "provider"), "services", object)
	}
	im.dropRest(group, "spec", "replicas", "service", "metadata")
	return nodeType
}
