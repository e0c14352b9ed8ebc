package desired

import (
	"fmt"
	"strings"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/podscale/podscale/provider"
)

func detached(t *testing.T, block string) *State {
	spec := specOf(block)
	spec.Autoscaler = &provider.Autoscaler{Image: "podscale"}
	return build(t, spec)
}

func TestOnlyItsOwnPatchesReachTheAutoscalerAndTheyReachNoNode(t *testing.T) {
	const forAll = "patches:\n- patch: {metadata: {labels: {nodes: x}}}\n"
	state := detached(t, forAll+`- role: autoscaler
  patch:
    metadata: {labels: {team: ml}}
    spec:
      serviceAccountName: runner
      securityContext: {runAsNonRoot: null}
      tolerations: [{key: pool, operator: Exists}]
      containers: [{resources: {limits: {memory: 2Gi}}}]`)
	pod := state.autoscalerDeployment().Spec.Template
	limits := pod.Spec.Containers[0].Resources.Limits
	expectList(t,
		[]string{fmt.Sprint(pod.Labels), pod.Spec.Tolerations[0].Key, fmt.Sprint(limits.Cpu(), limits.Memory())},
		"map[podscale.io/cluster:train podscale.io/component:autoscaler team:ml]", "pool", "1 2Gi")
	if pod.Spec.SecurityContext.RunAsNonRoot != nil {
		t.Error("the patch did not remove runAsNonRoot")
	}
	if subjects := state.autoscalerAccount(nil)[2].(*rbacv1.RoleBinding).Subjects; subjects[0].Name != "runner" {
		t.Errorf("the Role is bound to %v", subjects)
	}
	for i, without := range detached(t, forAll).Blueprints {
		with := state.Blueprints[i]
		if with.Shape.Revision != without.Shape.Revision || with.Pod.String() != without.Pod.String() {
			t.Errorf("the patch changed a node to %v", with.Pod)
		}
	}
}

func TestAPatchThatWouldBreakTheAutoscalerIsRefusedEvenWithoutOne(t *testing.T) {
	for entry, want := range map[string]string{
		"node_type: cpu, patch: {}":                                         "0.node_type: cannot stand beside",
		"patch: {metadata: {labels: {podscale.io/role: head}}}":             "are podscale's own",
		"patch: {spec: {serviceAccountName: default}}":                      "default ServiceAccount",
		"patch: {spec: {serviceAccountName: null}}":                         "default ServiceAccount",
		"patch: {spec: {automountServiceAccountToken: false}}":              "needs its account's token",
		"patch: {spec: {containers: [{name: proxy}]}}":                      "proxy needs an image",
		"patch: {spec: {containers: [{name: autoscaler, $patch: delete}]}}": "removes the main container",
	} {
		_, err := builder.Build(specOf("patches: [{role: autoscaler, " + entry + "}]"))
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", entry, err, want)
		}
	}
}
