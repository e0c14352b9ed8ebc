package desired

import (
	"fmt"
	"net/netip"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/podscale/podscale/internal/document"
	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/apply"
	"github.com/podscale/podscale/provider/kubernetes/internal/names"
	"github.com/podscale/podscale/provider/kubernetes/internal/podshape"
)

const policyComponent = "policy"

// policies returns the NetworkPolicy that shuts out all but the cluster's own pods, and one more for each companion
// that the file exposes, which opens that companion's exposed port.
func (s *State) policies() []*apply.Object {
	wanted := s.Spec.NetworkPolicy
	if wanted == nil {
		return nil
	}
	own := map[string]string{provider.TagCluster: names.LabelValue(string(s.Shaper.Cluster))}
	allowed, _ := readPeers(wanted.Allow)
	ownPods := networkingv1.NetworkPolicyPeer{PodSelector: &metav1.LabelSelector{MatchLabels: own}}
	peers := append([]networkingv1.NetworkPolicyPeer{ownPods}, allowed...)
	rules := []networkingv1.NetworkPolicyIngressRule{{From: peers}}
	if len(wanted.OpenPorts) > 0 {
		rules = append(rules, openRule(wanted.OpenPorts...))
	}
	// The autoscaler serves only its health and its metrics, which monitors must still reach.
	notAutoscaler := metav1.LabelSelectorRequirement{
		Key:      names.LabelComponent,
		Operator: metav1.LabelSelectorOpNotIn,
		Values:   []string{podshape.AutoscalerComponent},
	}
	protected := metav1.LabelSelector{
		MatchLabels: own, MatchExpressions: []metav1.LabelSelectorRequirement{notAutoscaler},
	}
	objects := []*apply.Object{s.ingressPolicy(policyComponent, protected, rules...)}
	for _, companion := range s.Shaper.Companions {
		if companion.Expose != nil && companion.Template != nil {
			pods := metav1.LabelSelector{MatchLabels: s.Shaper.CompanionSelector(companion)}
			name := policyComponent + "-" + names.Hash(companion.Name)
			objects = append(objects, s.ingressPolicy(name, pods, openRule(int(companion.Expose.Port))))
		}
	}
	return objects
}

func (s *State) ingressPolicy(
	name string, pods metav1.LabelSelector, rules ...networkingv1.NetworkPolicyIngressRule,
) *apply.Object {
	return s.own(policyComponent, &networkingv1.NetworkPolicy{
		TypeMeta:   metav1.TypeMeta{APIVersion: networkingv1.SchemeGroupVersion.String(), Kind: "NetworkPolicy"},
		ObjectMeta: metav1.ObjectMeta{Name: s.Shaper.Cluster.Own(name)},
		Spec: networkingv1.NetworkPolicySpec{
			PodSelector: pods,
			PolicyTypes: []networkingv1.PolicyType{networkingv1.PolicyTypeIngress},
			Ingress:     rules,
		},
	})
}

func openRule(ports ...int) networkingv1.NetworkPolicyIngressRule {
	var rule networkingv1.NetworkPolicyIngressRule
	for _, number := range ports {
		port := networkingv1.NetworkPolicyPort{Protocol: new(corev1.ProtocolTCP), Port: new(intstr.FromInt(number))}
		rule.Ports = append(rule.Ports, port)
	}
	return rule
}

func readPeers(text []byte) (peers []networkingv1.NetworkPolicyPeer, problems []document.Problem) {
	documents, problems := document.Parse(text)
	if len(documents) > 0 {
		problems = append(problems, document.Decode(documents[0], &peers, "allow")...)
	}
	for i, peer := range peers {
		if peer == (networkingv1.NetworkPolicyPeer{}) && len(problems) == 0 {
			path := []string{"allow", strconv.Itoa(i)}
			problems = append(problems, document.Problem{
				Path: path, Message: "needs a podSelector, a namespaceSelector or an ipBlock",
			})
		}
		if block := peer.IPBlock; block != nil {
			if _, err := netip.ParsePrefix(block.CIDR); err != nil {
				problems = append(problems, document.Problem{
					Path:    []string{"allow", strconv.Itoa(i), "ipBlock", "cidr"},
					Message: "expected an address with a prefix length, such as 10.0.0.0/8",
				})
			}
		}
	}
	return peers, problems
}

// checkPolicy reports the mistakes in a policy's peers, and warns of what the policy cannot or will not let through.
func (s *State) checkPolicy() []provider.Problem {
	policy := s.Spec.NetworkPolicy
	if policy == nil {
		return nil
	}
	var problems []provider.Problem
	add := func(path []string, warning bool, format string, args ...any) {
		message := fmt.Sprintf(format, args...)
		problem := provider.Problem{Part: provider.PartNetworkPolicy, Path: path, Message: message, Warning: warning}
		problems = append(problems, problem)
	}
	peers, mistakes := readPeers(policy.Allow)
	for _, mistake := range mistakes {
		add(mistake.Path, false, "%s", mistake.Message)
	}
	for i, blueprint := range s.Blueprints {
		if blueprint != nil && blueprint.Pod.Spec.HostNetwork {
			add(nil, false, "no policy protects the node type %s, which has hostNetwork", s.Spec.Templates[i].Type)
		}
	}
	for _, companion := range s.Shaper.Companions {
		if companion.Template != nil && companion.Template.Spec.HostNetwork {
			add(nil, false, "no policy protects the companion %s, which has hostNetwork", companion.Name)
		}
	}
	if s.driverPod != nil && s.driverPod.Spec.HostNetwork && s.Spec.Job.Driver.Type == provider.DriverType {
		add(nil, false, "no policy protects the job's driver, which has hostNetwork")
	}
	if len(peers) > 0 {
		return problems
	}
	if s.Shaper.Settings.ExposeDashboard != nil && len(policy.OpenPorts) == 0 {
		add(nil, true, "shuts out the gateway of provider.expose_dashboard too; name its pods under allow")
	}
	for _, port := range s.Spec.Served {
		if !slices.Contains(policy.OpenPorts, port.Number) {
			add(nil, true, "shuts out the clients of the Service %s too; write {open_ports: [%d]}, "+
				"or name them under allow", s.servedName(), port.Number)
		}
	}
	return problems
}
