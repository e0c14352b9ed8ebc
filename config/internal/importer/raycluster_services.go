package importer

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/util/validation"

	doc "github.com/podscale/podscale/internal/document"
	"github.com/podscale/podscale/provider"
)

const (
	headServiceSuffix = "-head-svc"
	// serveAnnotation asks KubeRay for a Service in front of Ray Serve on all nodes.
	serveAnnotation = "ray.io/enable-serve-service"
)

// addHeadServices adds the Service that KubeRay would put in front of the head, and Serve's if that is asked for.
func (c *rayConverter) addHeadServices(spec, head, headKey, annotations *yaml.Node) {
	serviceKey, service := c.takeSection(head, "headService")
	isCustom := service != nil
	service = cmp.Or(service, doc.Map())
	c.setHeadServiceMetadata(service, spec)
	typeKey, serviceType := doc.Take(head, "serviceType")
	serviceSpec := doc.Ensure(service, "spec")
	if doc.Text(serviceSpec, "type") == "" && doc.Text(serviceType) != "" {
		setFrom(serviceSpec, "type", serviceType, typeKey)
	}
	if !isCustom && cmp.Or(doc.Text(serviceType), "ClusterIP") == "ClusterIP" {
		// The name then resolves to the pod, so that even the ports that are not listed can be reached.
		doc.Set(serviceSpec, "clusterIP", "None")
		doc.Set(serviceSpec, "publishNotReadyAddresses", true)
	}
	c.drop(serviceSpec, "the Service selects the head, as under KubeRay", "selector")
	doc.Set(serviceSpec, "selector", c.headSelector())
	ports := c.headPorts()
	for _, port := range ports {
		addPort(serviceSpec, port)
	}
	if c.addService(service, headServiceSuffix, cmp.Or(serviceKey, headKey)) {
		c.headService = doc.Text(service, "metadata", "name")
	}
	if key, value := doc.Take(annotations, serveAnnotation); doc.Text(value) == "true" {
		c.addServeService(key, ports, serviceType)
	}
}

func (c *rayConverter) setHeadServiceMetadata(service, spec *yaml.Node) {
	doc.Take(service, "status")
	metadata := doc.Ensure(service, "metadata")
	c.drop(metadata, "the Service is in the cluster's namespace, as under KubeRay", "namespace")
	labels := c.roleLabels("head")
	doc.Set(labels, appNameLabel, doc.Get(c.types, kubeRayHead, "node_config", "metadata", "labels", appNameLabel))
	for key, value := range doc.Entries(labels) {
		doc.Set(doc.Ensure(metadata, "labels"), key.Value, doc.Clone(value))
	}
	_, annotations := c.takeSection(spec, "headServiceAnnotations")
	for key, value := range doc.Entries(annotations) {
		setFrom(doc.Ensure(metadata, "annotations"), key.Value, value, key)
	}
}

// headSelector selects the head by podscale's labels if it can, since a head that an earlier podscale started lacks
// KubeRay's.
func (c *rayConverter) headSelector() *yaml.Node {
	if asLabel(c.name) != c.name {
		return doc.Map(rayClusterLabel, asLabel(c.name), rayRoleLabel, "head")
	}
	return doc.Map(provider.TagCluster, c.name, provider.TagRole, string(provider.Head))
}

// headPorts returns the ports that the head's container declares, or Ray's usual ones if it declares none. The port
// of the metrics is always among them.
func (c *rayConverter) headPorts() []*yaml.Node {
	var ports []*yaml.Node
	for _, declared := range doc.Items(doc.Get(firstContainer(doc.Get(c.types, kubeRayHead, "node_config")), "ports")) {
		port := doc.Map()
		name := cmp.Or(doc.Text(declared, "name"), doc.Text(declared, "containerPort")+"-port")
		setFrom(port, "name", name, doc.Key(declared, "name"))
		setFrom(port, "port", doc.Clone(doc.Get(declared, "containerPort")), doc.Key(declared, "containerPort"))
		doc.Set(port, "protocol", doc.Clone(doc.Get(declared, "protocol")))
		ports = append(ports, port)
	}
	add := func(name string, number int) {
		if number > 0 {
			ports = append(ports, doc.Map("name", name, "port", number))
		}
	}
	if len(ports) == 0 {
		add("gcs-server", c.headPort("port", 6379))
		add("dashboard", c.headPort("dashboard-port", 8265))
		add("client", c.headPort("ray-client-server-port", 10001))
		add("serve", 8000)
	}
	add("metrics", c.headPort("metrics-export-port", 8080))
	for _, port := range ports {
		doc.Set(port, "appProtocol", "tcp")
	}
	return ports
}

// headPort returns the port that a flag of the head sets, or fallback.
func (c *rayConverter) headPort(flag string, fallback int) int {
	for _, given := range doc.Strings(doc.Get(c.types, kubeRayHead, "start_flags")) {
		if number, found := strings.CutPrefix(given, "--"+flag+"="); found {
			fallback, _ = strconv.Atoi(number)
		}
	}
	return fallback
}

// addPort adds a port to a Service, unless that has one of its name or number, which Kubernetes would refuse.
func addPort(serviceSpec, port *yaml.Node) {
	number := func(port *yaml.Node) string {
		return doc.Text(port, "port") + "/" + cmp.Or(doc.Text(port, "protocol"), "TCP")
	}
	ports := doc.Get(serviceSpec, "ports")
	isTaken := slices.ContainsFunc(doc.Items(ports), func(other *yaml.Node) bool {
		return doc.Text(other, "name") == doc.Text(port, "name") || number(other) == number(port)
	})
	if !isTaken && (doc.IsNull(ports) || ports.Kind == yaml.SequenceNode) {
		appendTo(serviceSpec, "ports", port)
	}
}

func (c *rayConverter) addServeService(key *yaml.Node, headPorts []*yaml.Node, serviceType *yaml.Node) {
	i := slices.IndexFunc(headPorts, isNamed("serve"))
	if i < 0 {
		c.warn(key, "has no effect: the head's container has no port named serve")
		return
	}
	port := doc.Map("name", "serve", "port", doc.Clone(doc.Get(headPorts[i], "port")))
	spec := doc.Map("type", doc.Clone(serviceType), "selector", doc.Map(rayClusterLabel, asLabel(c.name)))
	appendTo(spec, "ports", port)
	metadata := doc.Map("labels", c.serveLabels("RayCluster"))
	c.addService(doc.Map("metadata", metadata, "spec", spec), "-serve-svc", key)
}

// serveLabels returns the labels of the Service that KubeRay puts in front of Serve for a kind of manifest.
func (c *rayConverter) serveLabels(kind string) *yaml.Node {
	return doc.Map(
		"ray.io/originated-from-cr-name", asLabel(c.name),
		"ray.io/originated-from-crd", kind,
		"ray.io/serve", asLabel(c.name+"-serve"),
	)
}

// addHeadlessService adds the Service through which the hosts of a slice find each other, if any group has slices.
func (c *rayConverter) addHeadlessService() {
	for _, nodeType := range doc.Entries(c.types) {
		if hosts, _ := doc.Number(doc.Get(nodeType, "hosts")); hosts <= 1 {
			continue
		}
		metadata := doc.Map("labels", doc.Map("ray.io/headless-worker-svc", asLabel(c.name)))
		selector := doc.Map(rayClusterLabel, asLabel(c.name), rayRoleLabel, "worker")
		spec := doc.Map("clusterIP", "None", "publishNotReadyAddresses", true, "selector", selector)
		c.addService(doc.Map("metadata", metadata, "spec", spec), "-headless", doc.Key(nodeType, "hosts"))
		return
	}
}

// addService adds a Service to the cluster, and names it after the cluster unless it has a name. It reports false,
// with a warning at key, if the cluster's name cannot be part of a Service's.
func (c *rayConverter) addService(service *yaml.Node, suffix string, key *yaml.Node) bool {
	if doc.Text(service, "metadata", "name") == "" {
		if len(validation.IsDNS1035Label(c.name+suffix)) > 0 {
			c.warn(key, "gets no Service, since %q cannot be the name of one; pass a shorter or plainer --name",
				c.name+suffix)
			return false
		}
		doc.Set(doc.Get(service, "metadata"), "name", c.name+suffix)
	}
	appendTo(doc.Get(c.root, "provider"), "services", service)
	return true
}
