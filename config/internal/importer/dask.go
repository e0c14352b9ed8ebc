package importer

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	doc "github.com/podscale/podscale/internal/document"
)

// daskPodMaxWorkers is max_workers for a file that is only a worker pod, and so gives no size. It is low because
// podscale launches workers on demand, without being asked to.
const daskPodMaxWorkers = 10

var (
	// renamedDaskWords maps Dask's old commands and flags to the current ones, or to "" if they were removed.
	renamedDaskWords = map[string]string{
		"dask-worker":      "dask worker",
		"dask-scheduler":   "dask scheduler",
		"--nprocs":         "--nworkers",
		"--no-bokeh":       "--no-dashboard",
		"--bokeh":          "--dashboard",
		"--bokeh-port":     "--dashboard-address",
		"--dashboard-port": "--dashboard-address",
		"--bokeh-prefix":   "--dashboard-prefix",
		"--reconnect":      "",
		"--no-reconnect":   "",
	}
	// daskWord matches a command or flag name. It includes a trailing slash, so that a folder is never renamed.
	daskWord = regexp.MustCompile(`[^\s=;&|'"/]+/?`)
	// daskFlag matches a flag that sets a worker's resources. The value extends to the next flag, because the value
	// of --resources may contain spaces.
	daskFlag     = regexp.MustCompile(`--(nthreads|nworkers|resources)[= ]((?:[^-]|\b-\b)*)`)
	daskResource = regexp.MustCompile(`([^\s,='"]+)=([0-9.e+]+)`)
)

// convertDaskPod converts the worker pod spec of dask-kubernetes' classic KubeCluster. The spec has no scheduler, so
// one is derived from the worker.
func (im *importer) convertDaskPod(pod *yaml.Node) *yaml.Node {
	root := doc.Map(
		"cluster_name", im.options.FileName,
		"framework", "dask",
		"max_workers", daskPodMaxWorkers,
		"provider", doc.Map("type", "kubernetes"),
	)
	im.warn(cmp.Or(doc.Key(pod, "kind"), doc.Key(pod, "spec")),
		"translated: this pod is the node type \"worker\" of a Dask cluster, "+
			"with a scheduler added that runs plain `dask scheduler`, and at most %d workers; "+
			"`podscale convert` prints a file in which to change that", daskPodMaxWorkers)
	metadata := doc.Get(pod, "metadata")
	nameKey := move(metadata, "name", root, "cluster_name")
	im.warn(nameKey, "translated to cluster_name")
	move(metadata, "namespace", doc.Get(root, "provider"), "namespace")
	worker := im.daskNodeType(pod)
	scheduler := doc.Map()
	setFrom(scheduler, "node_config", schedulerPod(pod), doc.Key(pod, "spec"))
	doc.Set(root, "head_node_type", "scheduler")
	doc.Set(root, typesKey, doc.Map("scheduler", scheduler, "worker", worker))
	if tolerations := schedulerTolerations(pod); len(tolerations) > 0 {
		patchNewNodes(root, "scheduler", doc.Map("spec", doc.Map("tolerations", tolerations)))
	}
	return root
}

// patchNewNodes adds a patch that stays out of the node type's revision, so that it replaces no running node.
func patchNewNodes(root *yaml.Node, typeName string, patch *yaml.Node) {
	entry := doc.Map("node_type", typeName, "replace_nodes", false)
	setFrom(entry, "patch", patch, doc.Key(doc.Get(root, typesKey, typeName), "node_config"))
	appendTo(doc.Get(root, "provider"), "patches", entry)
}

// schedulerTolerations returns what the scheduler needs to run on the machines that a worker's pod selects. Machines
// with accelerators are often tainted, and only a pod that asks for one is given the toleration. The selector itself
// stays, since it may also say where the user's work is allowed to run.
func schedulerTolerations(worker *yaml.Node) []*yaml.Node {
	spec := doc.Get(worker, "spec")
	required := doc.Get(spec, "affinity", "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution")
	if !hasEntries(doc.Get(spec, "nodeSelector")) && !hasEntries(required) {
		return nil
	}
	tolerated := map[string]bool{}
	for _, toleration := range doc.Items(doc.Get(spec, "tolerations")) {
		tolerated[doc.Text(toleration, "key")] = true
	}
	var tolerations []*yaml.Node
	for _, sizes := range doc.Entries(doc.Get(firstContainer(worker), "resources")) {
		for name, size := range doc.Entries(sizes) {
			taint := name.Value
			if strings.HasPrefix(taint, "nvidia.com/") { // A part of a GPU has a name of its own, but not a taint.
				taint = "nvidia.com/gpu"
			}
			if strings.Contains(taint, "/") && size.Value != "0" && !tolerated[taint] {
				tolerated[taint] = true
				tolerations = append(tolerations, doc.Map("key", taint, "operator", "Exists", "effect", "NoSchedule"))
			}
		}
	}
	return tolerations
}

// schedulerPod returns a copy of a worker's pod without its command, ports, probes and accelerators.
func schedulerPod(worker *yaml.Node) *yaml.Node {
	scheduler := doc.Clone(worker)
	main := firstContainer(scheduler)
	dropCommand(main)
	for _, key := range []string{"ports", "readinessProbe", "livenessProbe", "startupProbe"} {
		doc.Take(main, key)
	}
	for _, sizes := range doc.Entries(doc.Get(main, "resources")) {
		for name := range doc.Entries(doc.Clone(sizes)) {
			if strings.Contains(name.Value, "/") { // an extended resource, such as nvidia.com/gpu
				doc.Take(sizes, name.Value)
			}
		}
	}
	return scheduler
}

// daskNodeType builds a node type from a pod that has its own Dask command.
func (im *importer) daskNodeType(pod *yaml.Node) *yaml.Node {
	im.cleanPod(pod, false)
	markFirstContainerAsMain(pod)
	main := firstContainer(pod)
	im.updateDaskCommand(main, "command")
	im.updateDaskCommand(main, "args")
	words, _ := commandOf(main)
	nodeType := doc.Map()
	setDaskResources(nodeType, strings.Join(words, " "))
	setFrom(nodeType, "node_config", pod, doc.Key(pod, "spec"))
	return nodeType
}

// setDaskResources sets a node type's resources from the --nthreads, --nworkers and --resources of a Dask command.
// Dask applies --nthreads and --resources to each worker process, so they are multiplied by --nworkers.
func setDaskResources(nodeType *yaml.Node, command string) {
	flags := daskFlag.FindAllStringSubmatch(command, -1)
	counts := map[string]float64{"nworkers": 1}
	// With a value such as `--nworkers auto`, the number of processes depends on the pod's CPUs.
	processesKnown := true
	for _, flag := range flags {
		name := flag[1]
		value, _, _ := strings.Cut(strings.TrimSpace(flag[2]), " ")
		if n, err := strconv.ParseUint(strings.Trim(value, `'";`), 10, 16); err == nil && n > 0 {
			counts[name] = float64(n)
		} else if name == "nworkers" {
			processesKnown = false
		}
	}
	if counts["nthreads"] > 0 && processesKnown {
		doc.Set(doc.Ensure(nodeType, "resources"), "CPU", counts["nthreads"]*counts["nworkers"])
	}
	for _, flag := range flags {
		if flag[1] != "resources" {
			continue
		}
		for _, pair := range daskResource.FindAllStringSubmatch(flag[2], -1) {
			if amount, err := strconv.ParseFloat(pair[2], 64); err == nil {
				doc.Set(doc.Ensure(nodeType, "resources"), pair[1], amount*counts["nworkers"])
			}
		}
	}
}

// updateDaskCommand replaces Dask's old command and flag names in a container's command or args. An item of that list
// may be a single word or a whole shell script.
func (im *importer) updateDaskCommand(container *yaml.Node, key string) {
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
		keyNode := doc.Set(container, key, words)
		im.warn(keyNode, "translated: %s", strings.Join(notes, "; "))
	}
}
