package importer

import (
	"cmp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	doc "github.com/podscale/podscale/internal/document"
)

// rayClass says what becomes of a field of a RayCluster or a RayJob.
type rayClass int

const (
	// rayTranslated means the same under podscale as under KubeRay. The converter takes it out of the manifest.
	rayTranslated rayClass = iota + 1
	// rayLost has no effect, and gets a warning. Nothing that protects or limits the cluster may be in this class.
	rayLost
	// rayRefused is a mistake.
	rayRefused
)

// rayField is a field's class and, unless it is translated, what is lost and what to do about it.
type rayField struct {
	class  rayClass
	reason string
	// inert is the value, if there is one, with which the field asks for nothing.
	inert string
}

// rayTable holds the classes of one kind's fields, by their paths.
type rayTable map[string]rayField

const (
	raySpec        = "spec."
	rayHead        = "spec.headGroupSpec."
	rayGroup       = "spec.workerGroupSpecs."
	rayAutoscaler  = "spec.autoscalerOptions."
	rayAuth        = "spec.authOptions."
	rayTLS         = "spec.tlsOptions."
	rayPolicy      = "spec.networkPolicy."
	rayPolicyRules = "spec.networkPolicy.head." // The other sections with rules have the same keys.
	rayRedis       = "spec.gcsFaultToleranceOptions."
	rayLabels      = "metadata.labels."
	rayAnnotations = "metadata.annotations."

	keepOperator     = "; to keep it, leave the manifest to KubeRay, and name it in provider.object"
	noSidecar        = "it is for KubeRay's autoscaler container, and the head has none"
	noFaultTolerance = "the head's state is not stored, so its jobs and actors are lost with it, and workers start anew"
	ownStore         = "each cluster gets a store of its own in Redis, so a later one does not take over its state"
	onlyRedis        = "podscale keeps the head's state only in Redis"
	noGang           = "pods are scheduled one by one, so a part of the cluster may run while the rest waits"
	noIngress        = "no Ingress is made, so the dashboard is not reachable from outside; " +
		"use `podscale forward`, or add an Ingress to this file"
)

// rayFields classifies every field of a RayCluster's spec up to KubeRay 1.7, and the labels and annotations that
// KubeRay or its schedulers read. An entry covers all that is below it, unless that has entries of its own.
var rayFields = rayTable{
	raySpec + "authOptions":              {class: rayTranslated},
	raySpec + "autoscalerOptions":        {class: rayTranslated},
	raySpec + "enableInTreeAutoscaling":  {class: rayTranslated},
	raySpec + "gcsFaultToleranceOptions": {class: rayTranslated},
	raySpec + "networkPolicy":            {class: rayTranslated},
	raySpec + "headGroupSpec":            {class: rayTranslated},
	raySpec + "headServiceAnnotations":   {class: rayTranslated},
	raySpec + "tlsOptions":               {class: rayTranslated},
	raySpec + "workerGroupSpecs":         {class: rayTranslated},

	raySpec + "historyServerOptions": {
		class: rayLost, reason: "no collector runs, so Ray's logs and events are gone with their pods",
	},
	raySpec + "rayVersion": {class: rayLost, reason: "the image decides Ray's version"},
	raySpec + "upgradeStrategy": {
		class:  rayLost,
		reason: "after a change, `up` replaces each worker once it is idle, and the head only with --restart-head",
	},
	raySpec + "managedBy": {
		class:  rayRefused,
		reason: "another controller is to decide where and when this cluster runs, and podscale would run it here",
		inert:  "ray.io/kuberay-operator",
	},
	raySpec + "suspend": {
		class:  rayRefused,
		reason: "a suspended cluster has no pods, and podscale would start them; remove this key to run it",
		inert:  "false",
	},

	rayAuth + "mode":       {class: rayTranslated},
	rayAuth + "secretName": {class: rayTranslated},
	rayAuth + "enableK8sTokenAuth": {
		class:  rayRefused,
		reason: "podscale can give Ray a shared token, but cannot have it ask Kubernetes who may call" + keepOperator,
		inert:  "false",
	},
	rayTLS + "enabled": {class: rayTranslated},

	rayPolicy + "head":              {class: rayTranslated},
	rayPolicy + "mode":              {class: rayTranslated},
	rayPolicy + "worker":            {class: rayTranslated},
	rayPolicy + "workerGroups":      {class: rayTranslated},
	rayPolicyRules + "egressRules":  {class: rayTranslated},
	rayPolicyRules + "ingressRules": {class: rayTranslated},

	rayRedis + "redisAddress":             {class: rayTranslated},
	rayRedis + "redisPassword":            {class: rayTranslated},
	rayRedis + "redisUsername":            {class: rayTranslated},
	rayRedis + "externalStorageNamespace": {class: rayLost, reason: ownStore},
	rayRedis + "backend":                  {class: rayLost, reason: onlyRedis, inert: "redis"},
	rayRedis + "storage":                  {class: rayLost, reason: onlyRedis},

	rayAutoscaler + "idleTimeoutSeconds": {class: rayTranslated},
	rayAutoscaler + "upscalingMode":      {class: rayTranslated},
	rayAutoscaler + "args":               {class: rayLost, reason: noSidecar},
	rayAutoscaler + "command":            {class: rayLost, reason: noSidecar},
	rayAutoscaler + "env":                {class: rayLost, reason: noSidecar},
	rayAutoscaler + "envFrom":            {class: rayLost, reason: noSidecar},
	rayAutoscaler + "image":              {class: rayLost, reason: noSidecar},
	rayAutoscaler + "imagePullPolicy":    {class: rayLost, reason: noSidecar},
	rayAutoscaler + "resources":          {class: rayLost, reason: noSidecar},
	rayAutoscaler + "securityContext":    {class: rayLost, reason: noSidecar},
	rayAutoscaler + "volumeMounts":       {class: rayLost, reason: noSidecar},
	rayAutoscaler + "version":            {class: rayLost, reason: "podscale's autoscaler runs in place of Ray's"},

	rayHead + "headService":    {class: rayTranslated},
	rayHead + "labels":         {class: rayTranslated},
	rayHead + "rayStartParams": {class: rayTranslated},
	rayHead + "resources":      {class: rayTranslated},
	rayHead + "serviceType":    {class: rayTranslated},
	rayHead + "template":       {class: rayTranslated},
	rayHead + "enableIngress":  {class: rayLost, reason: noIngress, inert: "false"},
	rayHead + "ingressOptions": {class: rayLost, reason: noIngress},
	// Manifests for KubeRay's first versions have these.
	rayHead + "groupName": {class: rayLost, reason: "the head's type is always " + kubeRayHead},
	rayHead + "replicas":  {class: rayLost, reason: "a cluster has one head"},

	rayGroup + "groupName":          {class: rayTranslated},
	rayGroup + "idleTimeoutSeconds": {class: rayTranslated},
	rayGroup + "labels":             {class: rayTranslated},
	rayGroup + "maxReplicas":        {class: rayTranslated},
	rayGroup + "minReplicas":        {class: rayTranslated},
	rayGroup + "numOfHosts":         {class: rayTranslated},
	rayGroup + "priority":           {class: rayTranslated},
	rayGroup + "rayStartParams":     {class: rayTranslated},
	rayGroup + "replicas":           {class: rayTranslated},
	rayGroup + "resources":          {class: rayTranslated},
	rayGroup + "suspend":            {class: rayTranslated},
	rayGroup + "template":           {class: rayTranslated},
	rayGroup + "scaleStrategy": {
		class: rayLost, reason: "the pods that it names are not removed; use `podscale nodes terminate`",
	},

	rayAnnotations + serveAnnotation:                     {class: rayTranslated},
	rayAnnotations + overwriteAnnotation:                 {class: rayTranslated},
	rayAnnotations + faultToleranceAnnotation:            {class: rayTranslated},
	rayAnnotations + "ray.io/external-storage-namespace": {class: rayLost, reason: ownStore},
	rayAnnotations + "odh.ray.io/secure-trusted-network": {
		class:  rayRefused,
		reason: "the cluster would run without OpenShift's certificates and network policies",
		inert:  "false",
	},

	rayLabels + "ray.io/gang-scheduling-enabled":                   {class: rayLost, reason: noGang, inert: "false"},
	rayLabels + "volcano.sh/network-topology-mode":                 {class: rayLost, reason: noGang},
	rayLabels + "volcano.sh/network-topology-highest-tier-allowed": {class: rayLost, reason: noGang},

	rayLabels + kueueQueueLabel:    {class: rayTranslated},
	rayLabels + kueuePriorityLabel: {class: rayTranslated},
	rayLabels + volcanoQueueLabel:  {class: rayTranslated},
	rayLabels + yuniKornQueueLabel: {class: rayTranslated},
	rayLabels + yuniKornAppLabel:   {class: rayTranslated},
	rayLabels + kaiQueueLabel:      {class: rayTranslated},
	rayLabels + schedulerLabel:     {class: rayTranslated},
	rayLabels + priorityClassLabel: {class: rayTranslated},
	rayLabels + "kueue.x-k8s.io/max-exec-time-seconds": {
		class: rayRefused, reason: "nothing would end the cluster after this time" + keepOperator,
	},
}

// settle reports, each by its class, the keys that the converter has left in one of a RayCluster's maps. section is
// the start of their entries in [rayFields].
func (c *rayConverter) settle(node *yaml.Node, section string) { c.settleBy(rayFields, node, section) }

// settleBy is [rayConverter.settle] for any table.
func (im *importer) settleBy(table rayTable, node *yaml.Node, section string) {
	for key, value := range doc.Entries(node) {
		field := table[section+key.Value]
		switch {
		case field.class != 0 && asksNothing(value, field.inert):
		case field.class == rayLost:
			im.warn(key, "has no effect: %s", field.reason)
		case field.class == rayRefused && (section == rayLabels || section == rayAnnotations):
			im.refuseUnlessStored(key, "is not supported: %s", field.reason)
		case field.class == rayRefused:
			im.refuse(key, "is not supported: %s", field.reason)
		case section == rayLabels || section == rayAnnotations:
			im.warn(key, "has no effect: no RayCluster object is made to carry it, and KubeRay gives it to no pod")
		default:
			// A field that is newer than this table may ask for protection, as most of the recent ones do.
			hint := doc.Suggest(key.Value, table.names(section))
			if !strings.Contains(hint, "did you mean") {
				hint = "; it may protect or limit the cluster, so podscale does not ignore it. Remove it to run without"
			}
			im.refuseUnlessStored(key, "unknown key%s", hint)
		}
	}
}

func asksNothing(value *yaml.Node, inert string) bool {
	if inert == "false" {
		var on bool
		return len(doc.Decode(value, &on)) == 0 && !on
	}
	return doc.IsNull(value) || inert != "" && value.Value == inert
}

// names lists the fields that are directly in a section.
func (table rayTable) names(section string) []string {
	var names []string
	for path := range table {
		if name, found := strings.CutPrefix(path, section); found && !strings.Contains(name, ".") {
			names = append(names, name)
		}
	}
	return names
}

// takeSection removes an optional key whose value must be a map. The value is nil if there is no valid one.
func (im *importer) takeSection(parent *yaml.Node, name string) (key, value *yaml.Node) {
	key, value = doc.Take(parent, name)
	switch {
	case doc.IsNull(value):
		return key, nil
	case value.Kind != yaml.MappingNode:
		im.fail(key, "expected a map")
		return key, nil
	}
	return key, value
}

// takeSwitch removes an optional key whose value must be true or false.
func (im *importer) takeSwitch(parent *yaml.Node, name string) (on bool, key *yaml.Node) {
	key, value := doc.Take(parent, name)
	if !doc.IsNull(value) && len(doc.Decode(value, &on)) > 0 {
		im.fail(key, "expected true or false")
	}
	return on, key
}

// takeChoice removes an optional key whose value must be one of the choices. The first is the default.
func (im *importer) takeChoice(parent *yaml.Node, name string, choices ...string) string {
	key, value := doc.Take(parent, name)
	choice := cmp.Or(doc.Text(value), choices[0])
	if !slices.Contains(choices, choice) || value != nil && value.Kind != yaml.ScalarNode {
		im.fail(key, "unknown value %q%s", doc.Text(value), doc.Suggest(choice, choices))
	}
	return choice
}
