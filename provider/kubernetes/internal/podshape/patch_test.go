package podshape

import (
	"reflect"
	"strings"
	"testing"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/settings"
)

const podToPatch = `
spec:
  readinessGates: [{conditionType: own}]
  securityContext: {sysctls: [{name: a, value: "1"}, {name: b, value: "1"}], supplementalGroups: [1000000, 7]}
  dnsConfig: {searches: [own.example], nameservers: [10.0.0.1]}
  hostAliases: [{ip: 10.0.0.2, hostnames: [own]}]
  initContainers: [{name: first, image: x, envFrom: [{secretRef: {name: own}}]}]
  containers:
    - name: app
      image: x
      args: [own]
      resources: {limits: {cpu: 2}, claims: [{name: net}]}
      securityContext: {capabilities: {drop: [ALL], add: [SYS_ADMIN]}}`

func problemsOfPatch(entry string) []provider.Problem {
	shaper, problems := NewShaper("train", "ml", []byte("patches: ["+entry+"]"))
	_, more := shaper.Blueprint(provider.Template{Type: "w", Config: []byte(podToPatch)})
	return append(problems, more...)
}

func TestAPatchThatReplacesNoNodesChangesThePodAndNotItsShape(t *testing.T) {
	template := provider.Template{Type: "w", Config: []byte(podToPatch)}
	patched := build(t, `patches:
  - {replace_nodes: false, role: head, patch: {metadata: {labels: {team: other}}}}
  - replace_nodes: false
    node_type: w
    patch: {metadata: {labels: {team: ml}}, spec: {containers: [{env: [{name: A, value: a}]}]}}`, template)
	if got := lookUp(t, patched.Pod, `{..labels.team} {..env[?(@.name=="A")].value}`); got != "ml a" {
		t.Errorf("the pod has %q", got)
	}
	if plain := build(t, "", template); !reflect.DeepEqual(patched.Shape, plain.Shape) {
		t.Errorf("the shape went from %+v to %+v", plain.Shape, patched.Shape)
	}
}

func TestAPatchThatReplacesNoNodesKeepsTheOrderOfAVariableThatIsSetTwice(t *testing.T) {
	const config = "spec: {containers: [{image: x, env: [{name: A}, {name: B}, {name: A}]}]}"
	const block = "patches: [{replace_nodes: false, patch: {spec: {containers: [{env: [{name: C}]}]}}}]"
	pod := build(t, block, provider.Template{Config: []byte(config)}).Pod
	if got := lookUp(t, pod, "{..env[*].name}"); !strings.HasSuffix(got, " A B A C") {
		t.Errorf("got %s", got)
	}
}

func TestAPatchThatReplacesNoNodesCannotChangeWhatTheAutoscalerReads(t *testing.T) {
	for spec, want := range map[string]string{
		"containers: [{resources: {limits: {cpu: 3}}}]":            "the node's resources",
		"resources: {limits: {cpu: 3}}":                            "the node's resources",
		"containers: [{args: [other]}]":                            "command",
		"containers: [{envFrom: [{secretRef: {name: a}}]}]":        "envFrom",
		"containers: [{env: [{name: RAY_AUTH_MODE, value: tok}]}]": "authenticate",
		"containers: [{name: sidecar}]":                            "needs an image",
	} {
		err := settings.Err(problemsOfPatch("{replace_nodes: false, patch: {spec: {" + spec + "}}}"))
		if err == nil || !strings.Contains(err.Error(), want) || !strings.HasPrefix(err.Error(), "provider.patches.0") {
			t.Errorf("%s: got %v, want %q", spec, err, want)
		}
	}
}

func TestAPatchAddsToListsThatKubernetesWouldReplace(t *testing.T) {
	for _, c := range []struct{ spec, path, want string }{
		{"containers: [{resources: {claims: [{name: imex}]}}]", "{..claims[*].name}", "net imex"},
		{"containers: [{resources: {claims: [{name: net, request: r}]}}]", "{..claims[*].request}", "r"},
		{"containers: [{resources: {claims: [{$patch: replace}, {name: b}]}}]", "{..claims}", `[{"name":"b"}]`},
		{"containers: [{resources: {claims: [{$patch: delete, name: net}]}}]", "{..claims}", ""},
		{"containers: [{resources: {claims: []}}]", "{..claims}", ""},
		{"containers: [{securityContext: {capabilities: {drop: [NET_RAW]}}}]", "{..drop[*]}", "ALL NET_RAW"},
		{"containers: [{args: [other]}]", "{..args[*]}", "other"},
		{"initContainers: [{name: first, envFrom: [{secretRef: {name: b}}]}]", "{..secretRef.name}", "own b"},
		{"securityContext: {sysctls: [{name: b, value: 2}]}", "{..sysctls[*].value}", "1 2"},
		{"readinessGates: [{conditionType: b}, {conditionType: own}]", "{..conditionType}", "b own"},
		{"dnsConfig: {searches: [b.example]}", "{..searches[*]}", "own.example b.example"},
		{"hostAliases: [{ip: 10.0.0.2, hostnames: [b]}]", "{..hostnames[*]}", "own b"},
	} {
		for _, replace := range []string{"true", "false"} {
			if replace == "false" && strings.Contains(c.spec, "args") {
				continue
			}
			block := "patches: [{replace_nodes: " + replace + ", patch: {spec: {" + c.spec + "}}}]"
			pod := build(t, block, provider.Template{Config: []byte(podToPatch)}).Pod
			if got := lookUp(t, pod, c.path); got != c.want {
				t.Errorf("%s: got %q, want %q", block, got, c.want)
			}
		}
	}
}

func TestKeepingAListsEntriesDoesNotChangeTheRevision(t *testing.T) {
	// The release replaced the list, so this is the pod that it hashed.
	released := strings.Replace(podToPatch, "name: net", "name: imex", 1)
	want := build(t, "", provider.Template{Config: []byte(released)}).Shape.Revision
	const block = "patches: [{patch: {spec: {containers: [{resources: {claims: [{name: imex}]}}]}}}]"
	if got := build(t, block, provider.Template{Config: []byte(podToPatch)}).Shape.Revision; got != want {
		t.Errorf("the revision is %s, and was %s", got, want)
	}
}

func TestAPatchThatReplacesAListSaysWhatIsLost(t *testing.T) {
	for spec, want := range map[string]string{
		"containers: [{securityContext: {capabilities: {add: [IPC_LOCK]}}}]": "loses SYS_ADMIN;",
		"securityContext: {supplementalGroups: [7, 8]}":                      "loses 1000000;",
		"dnsConfig: {nameservers: [10.0.0.9]}":                               "loses 10.0.0.1;",
	} {
		problems := problemsOfPatch("{patch: {spec: {" + spec + "}}}")
		if len(problems) != 1 || !problems[0].Warning || !strings.Contains(problems[0].Message, want) {
			t.Errorf("%s: got %v, want a warning with %q", spec, problems, want)
		}
	}
}
