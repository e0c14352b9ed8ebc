package importer

import (
	"cmp"
	"slices"

	"go.yaml.in/yaml/v3"

	doc "github.com/podscale/podscale/internal/document"
	"github.com/podscale/podscale/provider"
)

const (
	rayServiceSpec  = "spec."
	noSecondCluster = "podscale starts no second cluster to upgrade to; a changed serveConfigV2 is applied in place, " +
		"and `up` warns of a change that would need one"
	noThreshold = "KubeRay no longer reads it either"
)

// rayServiceFields classifies every field of a RayService's spec up to KubeRay 1.7. [rayFields] covers what is below
// rayClusterConfig, and the labels and annotations, which KubeRay copies to the service's RayCluster.
var rayServiceFields = rayTable{
	rayServiceSpec + "excludeHeadPodFromServeSvc": {class: rayTranslated},
	rayServiceSpec + "rayClusterConfig":           {class: rayTranslated},
	rayServiceSpec + "serveConfigV2":              {class: rayTranslated},
	rayServiceSpec + "serveService":               {class: rayTranslated},

	rayServiceSpec + "deploymentUnhealthySecondThreshold": {class: rayLost, reason: noThreshold},
	rayServiceSpec + "serviceUnhealthySecondThreshold":    {class: rayLost, reason: noThreshold},
	rayServiceSpec + "rayClusterDeletionDelaySeconds":     {class: rayLost, reason: noSecondCluster},
	rayServiceSpec + "upgradeStrategy":                    {class: rayLost, reason: noSecondCluster},

	rayServiceSpec + "managedBy": rayFields[raySpec+"managedBy"],
	rayServiceSpec + "suspend":   rayFields[raySpec+"suspend"],
	// Manifests for KubeRay's first versions have this.
	rayServiceSpec + "serveConfig": {
		class: rayRefused, reason: "KubeRay no longer has this key; put what `serve build` prints in serveConfigV2",
	},
}

// convertServiceFile converts a file that has no cluster's manifest, if it has a RayService. It reports whether it has.
func (im *importer) convertServiceFile(documents []*yaml.Node) (root *yaml.Node, found bool) {
	var services, others []*yaml.Node
	for _, document := range documents {
		if doc.Text(document, "kind") == "RayService" {
			services = append(services, document)
		} else {
			others = append(others, document)
		}
	}
	if len(services) == 0 {
		return nil, false
	}
	service := im.chooseByName(services, "RayServices")
	if service == nil {
		return nil, true
	}
	return im.convertRayService(service, others), true
}

// convertRayService gives the manifest the shape of a RayCluster, converts it as one, and adds the serve key.
func (im *importer) convertRayService(manifest *yaml.Node, others []*yaml.Node) *yaml.Node {
	specKey, spec := im.takeMap(manifest, doc.Key(manifest, "kind"), "spec")
	clusterKey, clusterSpec := im.takeMap(spec, specKey, "rayClusterConfig")
	if clusterKey == nil {
		return nil
	}
	serviceType := doc.Clone(doc.Get(clusterSpec, "headGroupSpec", "serviceType"))
	doc.Take(doc.Get(manifest, "metadata", "annotations"), serveAnnotation) // A RayService has that Service anyway.
	setFrom(manifest, "spec", clusterSpec, clusterKey)
	c := im.newRayConverter()
	root := c.convert(manifest, others)
	c.convertServeConfig(spec, specKey)
	c.addServiceOfRayService(spec, specKey, serviceType)
	im.settleBy(rayServiceFields, spec, rayServiceSpec)
	return im.addManifests(root, others)
}

func (c *rayConverter) convertServeConfig(spec, specKey *yaml.Node) {
	key, text := doc.Take(spec, "serveConfigV2")
	configs, problems := doc.Parse([]byte(doc.Text(text)))
	switch {
	case len(problems) > 0:
		c.fail(key, "is not valid YAML: in its line %d: %s", problems[0].Line, problems[0].Message)
	case len(configs) != 1 || configs[0].Kind != yaml.MappingNode:
		c.fail(cmp.Or(key, specKey), "needs Serve's config, as text, under serveConfigV2")
	default:
		setFrom(c.root, "serve", doc.Unplaced(configs[0]), key)
	}
}

// addServiceOfRayService adds the Service that KubeRay would put in front of Serve, beside podscale's own.
func (c *rayConverter) addServiceOfRayService(spec, specKey, serviceType *yaml.Node) {
	key, service := c.takeSection(spec, "serveService")
	service = cmp.Or(service, doc.Map())
	doc.Take(service, "status")
	c.drop(doc.Get(service, "metadata"), "the Service is in the cluster's namespace, as under KubeRay", "namespace")
	for label, value := range doc.Entries(c.serveLabels("RayService")) {
		doc.Set(doc.Ensure(service, "metadata", "labels"), label.Value, value)
	}
	serviceSpec := doc.Ensure(service, "spec")
	if doc.Text(serviceType) != "" {
		setDefault(serviceSpec, "type", serviceType)
	}
	c.drop(serviceSpec, "the Service selects the nodes that can answer, as under KubeRay", "selector")
	selector := doc.Map(rayClusterLabel, asLabel(c.name), provider.TagServes, "true")
	doc.Set(serviceSpec, "selector", selector)
	if withoutHead, _ := c.takeSwitch(spec, "excludeHeadPodFromServeSvc"); withoutHead {
		doc.Set(selector, rayRoleLabel, "worker")
		own := doc.Map("selector", doc.Map(rayRoleLabel, "worker"))
		c.addService(doc.Map("metadata", doc.Map(), "spec", own), "-serve", specKey)
	}
	// KubeRay takes the port from the head's container, and from serveService only if that names none.
	ports := slices.Concat(c.headPorts(), doc.Items(doc.Get(serviceSpec, "ports")))
	number := doc.Value(8000)
	if i := slices.IndexFunc(ports, isNamed("serve")); i >= 0 {
		number = doc.Clone(doc.Get(ports[i], "port"))
	}
	if given := doc.Items(doc.Get(serviceSpec, "ports")); len(given) > 1 || len(given) == 1 &&
		(doc.Text(given[0], "port") != doc.Text(number) || doc.Get(given[0], "nodePort") != nil) {
		c.warn(doc.Key(serviceSpec, "ports"), "has no effect: the Service has only Serve's port, as under KubeRay")
	}
	doc.Set(serviceSpec, "ports", []*yaml.Node{doc.Map("name", "serve", "port", number)})
	c.addService(service, "-serve-svc", cmp.Or(key, specKey))
}
