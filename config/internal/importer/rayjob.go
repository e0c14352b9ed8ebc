package importer

import (
	"cmp"

	"go.yaml.in/yaml/v3"

	doc "github.com/podscale/podscale/internal/document"
)

// rayJobConverter converts the spec of a KubeRay RayJob. [rayJobFields] says what becomes of each field.
type rayJobConverter struct {
	*importer
	// spec is the RayJob's spec, from which each converted key is taken out, and job is the new job key.
	spec, job *yaml.Node
}

// convertRayJob converts a RayJob, and the file's other documents, to a cluster file with a job key.
func (im *importer) convertRayJob(manifest *yaml.Node, others []*yaml.Node) *yaml.Node {
	specKey, spec := im.takeMap(manifest, doc.Key(manifest, "kind"), "spec")
	if specKey == nil {
		return nil
	}
	for _, name := range rayJobFields.names(rayJobSpec) {
		if name != "metadata" {
			key, _ := doc.Take(manifest, name)
			im.refuse(key, "belongs under spec; indent it")
		}
	}
	c := &rayJobConverter{importer: im, spec: spec, job: newJob(manifest)}
	hasSelector := c.convertSelector()
	c.convertEntrypoint(specKey)
	c.convertRuntimeEnv()
	c.convertResources()
	c.convertRetries()
	c.convertDeadlines()
	move(spec, "metadata", c.job, "metadata")
	c.convertCleanup(hasSelector)

	var root *yaml.Node
	if hasSelector {
		root = c.convertWithoutCluster(manifest, others)
	} else {
		root = c.convertWithCluster(manifest, specKey, others)
	}
	c.settleBy(rayJobFields, spec, rayJobSpec)
	setFrom(root, "job", c.job, specKey)
	return root
}

// convertWithCluster gives the manifest the shape of a RayCluster, and converts it as one.
func (c *rayJobConverter) convertWithCluster(manifest, specKey *yaml.Node, others []*yaml.Node) *yaml.Node {
	key, clusterSpec := doc.Take(c.spec, "rayClusterSpec")
	if clusterSpec == nil || clusterSpec.Kind != yaml.MappingNode {
		c.fail(cmp.Or(key, specKey), "needs a map under rayClusterSpec, or a clusterSelector")
		return nil
	}
	setFrom(manifest, "spec", clusterSpec, key)
	return c.addManifests(c.convertRayCluster(manifest, others), others)
}

func (c *rayJobConverter) convertWithoutCluster(manifest *yaml.Node, others []*yaml.Node) *yaml.Node {
	c.drop(c.spec, "clusterSelector names the cluster, as under KubeRay", "rayClusterSpec")
	for name, section := range map[string]string{"labels": rayLabels, "annotations": rayAnnotations} {
		_, entries := c.takeSection(doc.Get(manifest, "metadata"), name)
		c.refuseOwnQueue(entries)
		c.settleBy(rayFields, entries, section)
	}
	doc.Set(manifest, "spec", doc.Map())
	root, _, _ := c.convertEnvelope(manifest, "ray")
	c.reportUnmade(others)
	return root
}

// convertSelector sets job.cluster, and reports whether the job runs on a cluster that is up.
func (c *rayJobConverter) convertSelector() bool {
	selectorKey, selector := c.takeSection(c.spec, "clusterSelector")
	if !hasEntries(selector) {
		return false
	}
	key, name := doc.Take(selector, rayClusterLabel)
	if doc.Text(name) == "" {
		c.fail(cmp.Or(key, selectorKey), "needs the cluster's name under %s", rayClusterLabel)
		name = doc.Value("unknown") // The job still has no node types, and that must not be a second mistake.
	} else {
		c.warn(key, "translated to job.cluster: it must name a cluster that `podscale up` has started")
	}
	setFrom(c.job, "cluster", name, key)
	for other := range doc.Entries(selector) {
		c.warn(other, "has no effect: only %s selects the cluster, as under KubeRay", rayClusterLabel)
	}
	return true
}

// convertEntrypoint sets the job's command, and refuses the ways to submit a job that do not run the entrypoint.
func (c *rayJobConverter) convertEntrypoint(specKey *yaml.Node) {
	modeKey := doc.Key(c.spec, "submissionMode")
	mode := c.takeChoice(c.spec, "submissionMode", "K8sJobMode", "HTTPMode", "SidecarMode", "InteractiveMode")
	submitter := firstContainer(doc.Get(c.spec, "submitterPodTemplate"))
	key, entrypoint := doc.Take(c.spec, "entrypoint")
	switch {
	case mode == "InteractiveMode":
		c.refuse(modeKey, "is not supported: InteractiveMode waits for you to submit the job; "+
			"remove this key and give an entrypoint, or use `podscale run --on` with a cluster that is up")
	case mode == "K8sJobMode" && hasEntries(doc.Get(submitter, "command")):
		c.refuse(doc.Key(submitter, "command"), "is not supported: KubeRay runs this in place of submitting the "+
			"entrypoint, and podscale has no submitter; remove it, and put the job's command in entrypoint")
	case doc.Text(entrypoint) == "":
		c.fail(cmp.Or(key, specKey), "needs the job's command, as text, under entrypoint")
	default:
		setFrom(c.job, "command", entrypoint, key)
	}
	if id := doc.Get(c.spec, "jobId"); doc.Text(id) == "" {
		doc.Take(c.spec, "jobId")
	}
}

func (c *rayJobConverter) convertRuntimeEnv() {
	key, runtimeEnv := c.takeEmbeddedMap("runtimeEnvYAML")
	if runtimeEnv != nil {
		setFrom(c.job, "runtime_env", runtimeEnv, key)
	}
}

func (c *rayJobConverter) convertResources() {
	customKey, custom := c.takeEmbeddedMap("entrypointResources")
	for name, amount := range doc.Entries(custom) {
		setFrom(doc.Ensure(c.job, "resources"), name.Value, amount, customKey)
	}
	for _, field := range []struct{ name, resource string }{
		{"entrypointNumCpus", "CPU"},
		{"entrypointNumGpus", "GPU"},
	} {
		amount, key := c.takeNumber(c.spec, field.name, 0)
		switch {
		case amount == 0:
		case doc.Get(custom, field.resource) != nil:
			c.fail(key, "entrypointResources also has %s; keep only one", field.resource)
		default:
			setFrom(doc.Ensure(c.job, "resources"), field.resource, amount, key)
		}
	}
}

// takeEmbeddedMap removes a key of the spec whose text holds a map in YAML or JSON, and returns that map or nil.
func (c *rayJobConverter) takeEmbeddedMap(name string) (key, embedded *yaml.Node) {
	key, value := doc.Take(c.spec, name)
	if value != nil && value.Kind != yaml.ScalarNode {
		c.fail(key, "expected text; write | after the colon, and the map on the lines below")
		return key, nil
	}
	documents, problems := doc.Parse([]byte(doc.Text(value)))
	switch {
	case len(problems) > 0:
		c.fail(key, "on line %d of this text: %s", max(problems[0].Line, 1), problems[0].Message)
	case len(documents) == 0:
	case len(documents) > 1 || documents[0].Kind != yaml.MappingNode:
		c.fail(key, "expected text that holds one map")
	default:
		// The positions count from the start of the text, so in a message they would point at other keys.
		return key, doc.Unplaced(documents[0])
	}
	return key, nil
}

func (c *rayJobConverter) convertRetries() {
	retries, key := c.takeNumber(c.spec, "backoffLimit", 0)
	if retries > 0 {
		setFrom(c.job, "retries", retries, key)
		c.warn(key, "translated to job.retries, which run on the same cluster, where KubeRay makes a new one")
	}
}

// convertDeadlines sets the job's two limits. KubeRay's activeDeadlineSeconds includes the wait for the start, and
// podscale's deadline does not, so it bounds the start timeout too.
func (c *rayJobConverter) convertDeadlines() {
	active, activeKey := c.takeDeadline("activeDeadlineSeconds")
	start, startKey := c.takeDeadline("preRunningDeadlineSeconds")
	if active > 0 {
		setFrom(c.job, "deadline_minutes", active/60, activeKey)
		c.warn(activeKey, "translated to two limits, one on the wait for the start and one on the run, "+
			"where KubeRay counts both together")
	}
	if active > 0 && (start == 0 || active < start) {
		start, startKey = active, activeKey
	}
	if start > 0 {
		setFrom(c.job, "start_timeout_minutes", start/60, startKey)
	}
}

// takeDeadline removes an optional number of seconds from the spec. It returns 0 if there is no valid one.
func (c *rayJobConverter) takeDeadline(name string) (float64, *yaml.Node) {
	key, value := doc.Take(c.spec, name)
	seconds, isNumber := doc.Number(value)
	if isNumber && seconds >= 1 {
		return seconds, key
	}
	if !doc.IsNull(value) {
		c.fail(key, "expected a number of seconds that is at least 1")
	}
	return 0, key
}
