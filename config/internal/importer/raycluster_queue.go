package importer

import (
	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/util/validation"

	doc "github.com/podscale/podscale/internal/document"
	"github.com/podscale/podscale/provider"
)

// These labels of a RayCluster or a RayJob say where and how it is queued.
const (
	kueueQueueLabel    = "kueue.x-k8s.io/queue-name"
	kueuePriorityLabel = "kueue.x-k8s.io/priority-class"
	volcanoQueueLabel  = "volcano.sh/queue-name"
	yuniKornQueueLabel = "yunikorn.apache.org/queue"
	yuniKornAppLabel   = "yunikorn.apache.org/app-id"
	kaiQueueLabel      = "kai.scheduler/queue"
	schedulerLabel     = "ray.io/scheduler-name"
	priorityClassLabel = "ray.io/priority-class-name"
)

// queueLabels says, for each label that goes to the pods, what it is called there and which scheduler reads it.
var queueLabels = []struct{ name, onPod, scheduler string }{
	{kueueQueueLabel, kueueQueueLabel, ""},
	{kueuePriorityLabel, kueuePriorityLabel, ""},
	{volcanoQueueLabel, volcanoQueueLabel, "volcano"},
	{yuniKornQueueLabel, "queue", "yunikorn"},
	{yuniKornAppLabel, "applicationId", "yunikorn"},
	{kaiQueueLabel, kaiQueueLabel, "kai-scheduler"},
}

// convertQueue moves the labels for queues, priorities and schedulers from the manifest to its pods.
func (c *rayConverter) convertQueue(labels *yaml.Node) {
	if c.options.BeforeQueues {
		return
	}
	metadata, spec := doc.Map(), doc.Map()
	var scheduler string
	var schedulerKey, kueueKey *yaml.Node
	for _, label := range queueLabels {
		key, value := c.takeLabel(labels, label.name)
		if value == "" {
			continue
		}
		setFrom(doc.Ensure(metadata, "labels"), label.onPod, value, key)
		switch label.name {
		case kueueQueueLabel:
			kueueKey = key
		case volcanoQueueLabel: // Volcano reads this from a pod that has no PodGroup.
			doc.Set(doc.Ensure(metadata, "annotations"), "scheduling.volcano.sh/queue-name", value)
		}
		if label.scheduler != "" {
			scheduler, schedulerKey = label.scheduler, key
		}
	}
	if key, value := c.takeLabel(labels, schedulerLabel); value != "" {
		scheduler, schedulerKey = value, key
	}
	if scheduler != "" {
		doc.Set(spec, "schedulerName", scheduler)
		c.warn(schedulerKey, "translated: the pods go to the scheduler %s, but not as a gang; %s", scheduler, noGang)
	}
	_, priorityClass := c.takeLabel(labels, priorityClassLabel)
	for name, nodeType := range doc.Entries(c.types) {
		if kueueKey != nil && !c.options.Operated { // Unlike the label alone, this never lets a pod run unqueued.
			setFrom(nodeType, "queue", doc.Text(metadata, "labels", kueueQueueLabel), kueueKey)
		}
		own := doc.Clone(spec)
		if priorityClass != "" && doc.Text(nodeType, "node_config", "spec", "priorityClassName") == "" {
			doc.Set(own, "priorityClassName", priorityClass)
		}
		if hasEntries(metadata) || hasEntries(own) {
			c.addPatch(name.Value, doc.Map("metadata", doc.Clone(metadata), "spec", own))
		}
	}
	if kueueKey != nil && !c.options.Operated {
		c.admitAsGang(kueueKey)
	}
}

// takeLabel removes a label, and returns its value if a pod can have that.
func (c *rayConverter) takeLabel(labels *yaml.Node, name string) (key *yaml.Node, text string) {
	key, value := doc.Take(labels, name)
	faults := validation.IsValidLabelValue(doc.Text(value))
	if !doc.IsNull(value) && value.Kind != yaml.ScalarNode {
		faults = []string{"expected text"}
	}
	if len(faults) > 0 {
		c.refuseUnlessStored(key, "is not allowed: %s", faults[0])
		return key, ""
	}
	return key, doc.Text(value)
}

// admitAsGang keeps what Kueue does for a RayCluster, which it admits whole, where a gang is possible.
func (c *rayConverter) admitAsGang(key *yaml.Node) {
	types := 2 // These are the head's and a driver's.
	for _, nodeType := range doc.Entries(c.types) {
		if minimum, _ := doc.Number(doc.Get(nodeType, "min_workers")); minimum > 0 {
			types++
		}
	}
	if types > provider.MaxGangTypes || doc.Get(c.root, "head_fault_tolerance") != nil {
		c.warn(key, "translated: each pod waits in this queue by itself; %s", noGang)
		return
	}
	setFrom(doc.Get(c.root, "provider"), "gang", true, key)
	c.warn(key, "translated: Kueue admits the head and the minimum of workers together, and further workers one by one")
}

// refuseOwnQueue is for a job that runs on another's cluster, whose queue its driver goes through.
func (im *importer) refuseOwnQueue(labels *yaml.Node) {
	for _, label := range queueLabels {
		key, _ := doc.Take(labels, label.name)
		im.refuseUnlessStored(key, "is not supported with clusterSelector: the job goes through that cluster's queue")
	}
}
