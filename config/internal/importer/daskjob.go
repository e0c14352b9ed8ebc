package importer

import (
	"cmp"

	"go.yaml.in/yaml/v3"

	doc "github.com/podscale/podscale/internal/document"
)

// convertDaskJob converts a DaskJob, and the file's other documents, to a cluster file with a job key. The operator
// removes the cluster as soon as the job ends, which is also what a job does by default.
func (im *importer) convertDaskJob(manifest *yaml.Node, others []*yaml.Node) *yaml.Node {
	im.screenDaskManifest(manifest)
	specKey, spec := im.takeMap(manifest, doc.Key(manifest, "kind"), "spec")
	runnerKey, runner := im.takeMap(spec, specKey, "job")
	clusterKey, cluster := im.takeMap(spec, specKey, "cluster")
	clusterSpecKey, clusterSpec := im.takeMap(cluster, clusterKey, "spec")
	podSpecKey, podSpec := im.takeMap(runner, runnerKey, "spec")
	if clusterSpecKey == nil || podSpecKey == nil {
		return nil
	}
	job := newJob(manifest)

	// The runner and the cluster both get the DaskJob's labels and annotations, below their own.
	pod := doc.Map("metadata", doc.Map())
	im.overlayMetadata(doc.Get(pod, "metadata"), doc.Get(manifest, "metadata"))
	im.overlayMetadata(doc.Get(pod, "metadata"), doc.Get(runner, "metadata"))
	setFrom(pod, "spec", podSpec, podSpecKey)
	im.overlayMetadata(doc.Ensure(manifest, "metadata"), doc.Get(cluster, "metadata"))

	setFrom(manifest, "spec", clusterSpec, clusterSpecKey)
	c, unused := im.convertScreenedDaskCluster(manifest, others)
	c.convertRunnerCommand(job, firstContainer(pod), podSpecKey)
	c.convertRestartPolicy(podSpec, podSpecKey)
	c.shapeRunner(pod)
	setFrom(job, "node_config", pod, runnerKey)
	setFrom(c.root, "job", job, runnerKey)
	return im.addManifests(c.root, unused)
}

// overlayMetadata copies labels and annotations from one object's metadata to another's.
func (im *importer) overlayMetadata(to, from *yaml.Node) {
	for _, section := range []string{"labels", "annotations"} {
		entries := doc.Get(from, section)
		if !doc.IsNull(entries) && entries.Kind != yaml.MappingNode {
			im.fail(doc.Key(from, section), "expected a map")
		}
		for key, value := range doc.Entries(entries) {
			setFrom(doc.Ensure(to, section), key.Value, doc.Clone(value), key)
		}
	}
}

// convertRestartPolicy keeps Kubernetes from running the command again, since only a job's retries may do that.
func (c *daskConverter) convertRestartPolicy(podSpec, podSpecKey *yaml.Node) {
	const advice = "podscale runs the command once; to run it again after a failure, use --retries or job.retries"
	key := doc.Key(podSpec, "restartPolicy")
	policy := c.takeChoice(podSpec, "restartPolicy", "OnFailure", "Always", "Never")
	switch {
	case key == nil:
		c.warn(podSpecKey, "has no restartPolicy, so the operator would restart a command that fails; %s", advice)
	case policy == "OnFailure" || policy == "Always":
		c.warn(key, "has no effect: %s", advice)
	}
	setFrom(podSpec, "restartPolicy", "Never", key)
}

// shapeRunner gives the driver's pod what the operator gives to a job's runner.
func (c *daskConverter) shapeRunner(pod *yaml.Node) {
	markFirstContainerAsMain(pod)
	c.followName(doc.Get(pod, "spec"))
	metadata := doc.Get(pod, "metadata")
	setDaskLabel(metadata, daskClusterLabel, c.clusterName())
	setDaskLabel(metadata, daskComponentLabel, "job-runner")
	c.turnOffIstio(metadata, nil)
	for i, container := range doc.Items(doc.Get(pod, "spec", "containers")) {
		isSidecar := i > 0 // podscale itself gives the main container the scheduler's address.
		if isSidecar && c.hasService && !setsVariable(container, daskAddressVariable) {
			setVariable(container, doc.Map("name", daskAddressVariable, "value", c.schedulerAddress()))
		}
	}
}

// convertRunnerCommand moves the command and args of the runner's main container to the job.
func (c *daskConverter) convertRunnerCommand(job, container, podSpecKey *yaml.Node) {
	for _, name := range []string{"command", "args"} {
		if problems := doc.Decode(doc.Get(container, name), new([]string)); len(problems) > 0 {
			c.fail(doc.Key(container, name), "expected a list of text")
			return
		}
	}
	words, key := commandOf(container)
	usesEntryPoint := !hasEntries(doc.Get(container, "command"))
	if len(words) == 0 || usesEntryPoint && isFlag(words[0]) {
		c.refuse(cmp.Or(key, podSpecKey), "needs the job's program in the command of its first container, "+
			"since podscale cannot look up the image's own")
		return
	}
	command, err := literalCommand(words, container)
	if err != nil {
		c.refuse(key, "is not supported: %v", err)
		return
	}
	dropCommand(container)
	if !usesEntryPoint { // Any command keeps the entry point from running, and podscale replaces this one.
		doc.Set(container, "command", []*yaml.Node{doc.Value("sh")})
	}
	var items []*yaml.Node
	for _, word := range command {
		// In double quotes any text survives being written out, also one that begins with a line break.
		items = append(items, &yaml.Node{Kind: yaml.ScalarNode, Style: yaml.DoubleQuotedStyle, Value: word})
	}
	setFrom(job, "command", items, key)
}

func isFlag(word string) bool { return word != "" && word[0] == '-' }
