package podnode

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/podscale/podscale/provider"
)

const plainSpec = "containers: [{name: main}]"

func nodeOf(t *testing.T, spec, status string) provider.Node {
	t.Helper()
	var pod corev1.Pod
	if err := yaml.UnmarshalStrict([]byte("{spec: {"+spec+"}, status: {"+status+"}}"), &pod); err != nil {
		t.Fatal(err)
	}
	return From(&pod)
}

func TestOnlyABadNameOrAMissingImageIsFinal(t *testing.T) {
	for _, c := range []struct {
		reason, message string
		retrying        bool
	}{
		{"ErrImagePull", "pull QPS exceeded", true},
		{"ErrImagePull", "429 Too Many Requests - Server message: toomanyrequests", true},
		{"ErrImagePull", "dial tcp: lookup registry.example: no such host", true},
		{"ErrImagePull", "failed to authorize: 401 Unauthorized", true},
		{"ErrImagePull", "failed to extract layer sha256:1: content digest sha256:2: not found", true},
		{"ImagePullBackOff", `Back-off pulling image "a:1"`, true},
		{"RegistryUnavailable", "", true},
		{"ImageInspectError", "context deadline exceeded", true},
		{"ErrImagePull", "manifest unknown", false},
		{"ErrImagePull", `code = NotFound desc = failed to resolve reference "a:1": a:1: not found`, false},
		{"ErrImagePull", "pull access denied, repository does not exist or may require authorization", false},
		{"ErrImagePull", "no match for platform in manifest", false},
		{"ImagePullBackOff", `Back-off pulling image "a:1": ErrImagePull: MANIFEST_UNKNOWN`, false},
		{"InvalidImageName", "", false},
		{"ErrImageNeverPull", "", false},
	} {
		for _, list := range []string{"containerStatuses", "initContainerStatuses"} {
			status := fmt.Sprintf("%s: [{name: main, state: {waiting: {reason: %s, message: %q}}}]",
				list, c.reason, c.message)
			fault := nodeOf(t, plainSpec, status).Fault
			if fault.Kind != provider.ImagePull || fault.Retrying != c.retrying {
				t.Errorf("%s: got %+v", status, fault)
			}
		}
	}
}

func TestAnOOMKillNamesTheLimitOfItsContainer(t *testing.T) {
	const (
		killed  = "state: {terminated: {exitCode: 137, reason: OOMKilled}}"
		main    = "containerStatuses: [{name: main, " + killed + "}]"
		limited = "containers: [{name: proxy, resources: {limits: {memory: 1Gi}}}, " +
			"{name: main, resources: {limits: {memory: 400Mi}}}]"
	)
	for _, c := range []struct{ spec, status, want string }{
		{limited, main, "container main: OOMKilled, with a memory limit of 400Mi"},
		{
			limited, "containerStatuses: [{name: main, resources: {limits: {memory: 300Mi}}, " + killed + "}]",
			"limit of 300Mi",
		},
		{
			limited + ", initContainers: [{name: fetch, resources: {limits: {memory: 8Mi}}}]",
			"initContainerStatuses: [{name: fetch, " + killed + "}]",
			"container fetch: OOMKilled, with a memory limit of 8Mi",
		},
		{plainSpec + ", resources: {limits: {memory: 2Gi}}", main, "limit of 2Gi for the whole pod"},
		{plainSpec, main, "OOMKilled, with no memory limit"},
	} {
		fault := nodeOf(t, c.spec, c.status).Fault
		if fault.Kind != provider.OutOfMemory || !strings.Contains(fault.Message, c.want) {
			t.Errorf("got %+v, want %q", fault, c.want)
		}
	}
}

func TestAnEvictionForDiskSpaceNamesTheSetting(t *testing.T) {
	for message, named := range map[string]bool{
		"Pod ephemeral local storage usage exceeds the total limit of containers 1Gi. ": true,
		`Container main exceeded its local ephemeral storage limit "1Gi". `:             true,
		`Usage of EmptyDir volume "spill" exceeds the limit "1Gi". `:                    true,
		"The node had condition: [DiskPressure]. ":                                      true,
		"The node was low on resource: memory. ":                                        false,
	} {
		got := nodeOf(t, plainSpec, fmt.Sprintf("phase: Failed, reason: Evicted, message: %q", message)).Fault.Message
		if !strings.HasPrefix(got, message) || strings.Contains(got, "ephemeral-storage") != named {
			t.Errorf("got %q", got)
		}
	}
}

func TestALostMachineIsToldFromAProbeOrAGate(t *testing.T) {
	const (
		gated      = plainSpec + ", readinessGates: [{conditionType: balancer}]"
		containers = "{type: ContainersReady, status: 'True'}, "
		off        = containers + "{type: Ready, status: 'False'}"
		gateOpen   = ", {type: balancer, status: 'True'}"
	)
	for name, c := range map[string]struct {
		spec, conditions string
		lost             bool
	}{
		"lost":                   {plainSpec, off, true},
		"lost with an open gate": {gated, off + gateOpen, true},
		"ready":                  {plainSpec, containers + "{type: Ready, status: 'True'}", false},
		"a sidecar's probe":      {plainSpec, strings.Replace(off, "True", "False", 1), false},
		"a closed gate":          {gated, off, false},
		"a gate that has just opened": {
			gated, containers + "{type: Ready, status: 'False', reason: ReadinessGatesNotReady}" + gateOpen, false,
		},
	} {
		const runs = "phase: Running, containerStatuses: [{name: main, ready: true, state: {running: {}}}]"
		node := nodeOf(t, c.spec, runs+", conditions: ["+c.conditions+"]")
		lost := node.Fault != nil && node.Fault.Kind == provider.MachineLost
		if lost != c.lost || node.Ready == c.lost || node.State != provider.Running {
			t.Errorf("%s: got %+v with %+v", name, node, node.Fault)
		}
	}
}
