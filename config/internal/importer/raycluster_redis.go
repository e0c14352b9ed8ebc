package importer

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	doc "github.com/podscale/podscale/internal/document"
)

const faultToleranceAnnotation = "ray.io/ft-enabled"

var (
	// plainAddress matches the addresses of Redis that podscale can read, and hasPort those that need no default port.
	plainAddress = regexp.MustCompile(`^(rediss?://)?([\w.-]+|\[[0-9a-fA-F:]+\])(:[1-9]\d{0,3}|:[1-5]\d{4})?$`)
	hasPort      = regexp.MustCompile(`:\d+$`)
)

// convertFaultTolerance turns gcsFaultToleranceOptions, or the annotation that came before them, into
// head_fault_tolerance. It needs the head's node type.
func (c *rayConverter) convertFaultTolerance(spec, annotations *yaml.Node) {
	key, options := c.takeSection(spec, "gcsFaultToleranceOptions")
	annotationKey, annotation := doc.Take(annotations, faultToleranceAnnotation)
	addressKey, address := doc.Take(options, "redisAddress")
	if options == nil {
		if !saysTrue(annotation) {
			return
		}
		key = annotationKey
		for _, variable := range doc.Items(doc.Get(c.headContainer(), "env")) {
			if doc.Text(variable, "name") == "RAY_REDIS_ADDRESS" {
				address = doc.Get(variable, "value")
			}
		}
	}
	variables := c.takeRedisCredentials(options)
	c.settle(options, rayRedis)
	text := strings.TrimSpace(doc.Text(address))
	if !plainAddress.MatchString(text) {
		c.warn(cmp.Or(addressKey, key), "needs Redis's HOST:PORT as plain text, in redisAddress or the head's "+
			"RAY_REDIS_ADDRESS; without that, %s", noFaultTolerance)
		return
	}
	if !hasPort.MatchString(text) {
		text += ":6379"
	}
	redis := doc.Map()
	setFrom(redis, "address", text, cmp.Or(addressKey, key))
	setFrom(c.root, "head_fault_tolerance", doc.Map("redis", redis), key)
	patch := doc.Map("metadata", doc.Map("annotations", doc.Map(faultToleranceAnnotation, "true")))
	if len(variables) > 0 {
		appendTo(doc.Ensure(patch, "spec"), "containers", doc.Map("env", variables))
	}
	c.addPatch(kubeRayHead, patch)
}

func (c *rayConverter) headContainer() *yaml.Node {
	return firstContainer(doc.Get(c.types, kubeRayHead, "node_config"))
}

// takeRedisCredentials returns the variables in which KubeRay gives the head Redis's user and password.
func (c *rayConverter) takeRedisCredentials(options *yaml.Node) (variables []*yaml.Node) {
	for _, field := range []string{"Username", "Password"} {
		_, variable := c.takeSection(options, "redis"+field)
		if variable == nil {
			continue
		}
		if field == "Password" && doc.Text(variable, "value") != "" {
			c.warn(doc.Key(variable, "value"), "the cluster's record keeps this file, so whoever can read ConfigMaps "+
				"can read this password; use valueFrom with a Secret")
		}
		doc.Set(variable, "name", "REDIS_"+strings.ToUpper(field))
		variables = append(variables, variable)
	}
	return variables
}

// runsRedis reports whether an object is the Deployment behind the file's Service that the head keeps its state at.
// podscale makes no other Deployment of a file, but without this one the head could not start.
func runsRedis(root, object *yaml.Node, others []*yaml.Node) bool {
	address := plainAddress.FindStringSubmatch(doc.Text(root, "head_fault_tolerance", "redis", "address"))
	if address == nil || doc.Text(object, "kind") != "Deployment" {
		return false
	}
	name, _, _ := strings.Cut(address[2], ".")
	labels := doc.Get(object, "spec", "template", "metadata", "labels")
	return slices.ContainsFunc(others, func(service *yaml.Node) bool {
		selector := doc.Get(service, "spec", "selector")
		selects := doc.Text(service, "kind") == "Service" && doc.Text(service, "metadata", "name") == name
		for key, value := range doc.Entries(selector) {
			selects = selects && doc.Text(labels, key.Value) == value.Value
		}
		return selects && hasEntries(selector)
	})
}
