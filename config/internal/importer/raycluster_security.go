package importer

import (
	"cmp"
	"strconv"

	"go.yaml.in/yaml/v3"

	doc "github.com/podscale/podscale/internal/document"
)

// convertTLS turns tlsOptions into security.tls.
func (c *rayConverter) convertTLS(spec *yaml.Node) {
	_, options := c.takeSection(spec, "tlsOptions")
	if on, key := c.takeSwitch(options, "enabled"); on {
		setFrom(doc.Ensure(c.root, "security"), "tls", true, key)
		c.warn(key, "translated to security.tls: podscale makes the certificates, not cert-manager; "+
			"`podscale env` sets up a client")
	}
	c.settle(options, rayTLS)
}

// convertNetworkPolicy turns the denial of ingress into security.network_policy. Policies add up, so the denial of
// egress, and each group's own rules, become policies beside that one. It needs the node types.
func (c *rayConverter) convertNetworkPolicy(spec *yaml.Node) {
	key, options := c.takeSection(spec, "networkPolicy")
	if options == nil {
		return
	}
	mode := c.takeChoice(options, "mode", "DenyAll", "DenyAllIngress", "DenyAllEgress")
	p := policyConverter{
		rayConverter: c, deniesIngress: mode != "DenyAllEgress", deniesEgress: mode != "DenyAllIngress",
	}
	if p.deniesIngress {
		setFrom(doc.Ensure(c.root, "security"), "network_policy", true, key)
	}
	if p.deniesEgress {
		own := []*yaml.Node{doc.Map("podSelector", p.selector())}
		p.add("egress", key, p.selector(), "Egress", "egress", doc.Value([]*yaml.Node{doc.Map("to", own)}))
		c.warn(key, "translated: as under KubeRay, the pods reach only each other and what egressRules allow, "+
			"so those must allow DNS")
	}

	// A job's driver is made like the head, but lacks its role, so the head's rules go to all that is not a worker.
	notWorker := p.selector()
	appendTo(notWorker, "matchExpressions",
		doc.Map("key", rayRoleLabel, "operator", "NotIn", "values", []*yaml.Node{doc.Value("worker")}))
	_, head := c.takeSection(options, "head")
	p.addRules("head", head, notWorker)
	_, worker := c.takeSection(options, "worker")
	overridden := p.addGroupRules(options)
	workers := p.selector(rayRoleLabel, "worker")
	if len(overridden) > 0 {
		appendTo(workers, "matchExpressions", doc.Map("key", rayGroupLabel, "operator", "NotIn", "values", overridden))
	}
	p.addRules("workers", worker, workers)
	c.settle(options, rayPolicy)
}

// policyConverter makes the NetworkPolicies of one RayCluster.
type policyConverter struct {
	*rayConverter
	deniesIngress, deniesEgress bool
}

// selector selects the cluster's pods that also have some pairs of a label and its value.
func (p policyConverter) selector(pairs ...any) *yaml.Node {
	return doc.Map("matchLabels", doc.Map(append([]any{rayClusterLabel, asLabel(p.name)}, pairs...)...))
}

// addGroupRules adds the rules of single worker groups, and returns those groups' labels. Where the manifest could
// mean either, a group's rules take the place of those for all workers, which allows less.
func (p policyConverter) addGroupRules(options *yaml.Node) (labels []*yaml.Node) {
	groupsKey, groups := doc.Take(options, "workerGroups")
	if !doc.IsNull(groups) && groups.Kind != yaml.SequenceNode {
		p.fail(groupsKey, "expected a list")
	}
	for i, group := range doc.Items(groups) {
		nameKey, name := doc.Take(group, "groupName")
		if doc.Text(name) == kubeRayHead || doc.Get(p.types, doc.Text(name)) == nil {
			p.fail(cmp.Or(nameKey, groupsKey), "needs the groupName of one of the workerGroupSpecs")
			continue
		}
		labels = append(labels, doc.Value(asLabel(name.Value)))
		p.addRules("group-"+strconv.Itoa(i), group, p.selector(rayGroupLabel, asLabel(name.Value)))
	}
	return labels
}

// addRules adds the ingressRules and egressRules of a section, which may be nil.
func (p policyConverter) addRules(name string, section, pods *yaml.Node) {
	for _, direction := range []struct {
		policyType, field string
		isDenied          bool
	}{{"Ingress", "ingress", p.deniesIngress}, {"Egress", "egress", p.deniesEgress}} {
		switch key, rules := doc.Take(section, direction.field+"Rules"); {
		case doc.IsNull(rules) || rules.Kind == yaml.SequenceNode && len(rules.Content) == 0:
		case !direction.isDenied:
			p.fail(key, "would allow what this mode does not deny; choose DenyAll, or remove these")
		default:
			p.add(name+"-"+direction.field, key, doc.Clone(pods), direction.policyType, direction.field, rules)
		}
	}
	p.settle(section, rayPolicyRules)
}

func (p policyConverter) add(name string, key, pods *yaml.Node, policyType, field string, rules *yaml.Node) {
	spec := doc.Map("podSelector", pods, "policyTypes", []*yaml.Node{doc.Value(policyType)})
	setFrom(spec, field, rules, key)
	policy := doc.Map("apiVersion", "networking.k8s.io/v1", "kind", "NetworkPolicy")
	doc.Set(policy, "metadata", doc.Map("name", p.name+"-"+name))
	setFrom(policy, "spec", spec, key)
	appendTo(doc.Get(p.root, "provider"), "manifests", policy)
}
