package podshape

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/jsonpath"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/settings"
)

// build returns the blueprint for a provider block and a template. It also checks that building it again gives
// the same pod.
func build(t *testing.T, block string, template provider.Template) *Blueprint {
	t.Helper()
	shaper, problems := NewShaper("train", "ml", []byte(block))
	blueprint, more := shaper.Blueprint(template)
	if err := settings.Err(append(problems, more...)); err != nil {
		t.Fatal(err)
	}
	first, _ := json.Marshal(blueprint.Pod)
	again, _ := shaper.Blueprint(template)
	if second, _ := json.Marshal(again.Pod); string(first) != string(second) {
		t.Errorf("building changed its input:\n%s\n%s", first, second)
	}
	return blueprint
}

// lookUp returns what a JSONPath selects of a pod.
func lookUp(t *testing.T, pod *corev1.Pod, path string) string {
	t.Helper()
	var plain any
	var out strings.Builder
	text, _ := json.Marshal(pod)
	query := jsonpath.New("").AllowMissingKeys(true)
	if err := errors.Join(json.Unmarshal(text, &plain), query.Parse(path)); err != nil {
		t.Fatal(err)
	}
	if err := query.Execute(&out, plain); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestResourcesComeFromTheLimitElseTheRequest(t *testing.T) {
	for resources, want := range map[string]string{
		"requests: {cpu: 1500m}":                                  "map[CPU:1.5]",
		"requests: {cpu: 1}, limits: {cpu: 4}":                    "map[CPU:4]",
		"limits: {memory: 1e9}":                                   "map[memory:1000000000]",
		"limits: {memory: 1G}":                                    "map[memory:1000000000]",
		"limits: {memory: 1.5Gi}":                                 "map[memory:1610612736]",
		"limits: {memory: 1288490188800m}":                        "map[memory:1288490189]",
		"limits: {nvidia.com/mig-2g.20gb: 2}":                     "map[GPU:2]",
		"limits: {nvidia.com/gpu.shared: 1}":                      "map[GPU:1]",
		"limits: {amd.com/gpu: 1}":                                "map[GPU:1]",
		"limits: {google.com/tpu: 4}":                             "map[TPU:4]",
		"limits: {nvidia.com/gpu: 1, nvidia.com/gpumem: 8000}":    "map[GPU:1]",
		"limits: {nvidia.com/gpu: 0, ephemeral-storage: 1000000}": "map[]",
	} {
		config := "spec: {containers: [{name: proxy, image: x, resources: {limits: {cpu: 9}}}, " +
			"{name: main, image: x, resources: {" + resources + "}}]}"
		got, _ := json.Marshal(build(t, "", provider.Template{Config: []byte(config)}).Shape.Resources)
		if text := strings.NewReplacer("{", "map[", "}", "]", `"`, "").Replace(string(got)); text != want {
			t.Errorf("%s: got %s, want %s", resources, text, want)
		}
	}
}

// podWithLists has entries in the lists that patches and dedicated pools add to.
const podWithLists = `
spec:
  tolerations: [{key: own}]
  containers: [{name: app, image: x, env: [{name: A, value: a}, {name: B, valueFrom: {fieldRef: {fieldPath: x}}}]}]
  affinity:
    podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: own}]}
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms:
          - matchExpressions: [{key: zone-a, operator: Exists}]
          - matchExpressions: [{key: zone-b, operator: Exists}]`

const keysOfEachTerm = `{range ..nodeSelectorTerms[*]}({.matchExpressions[*].key}){end}`

func TestNodePodsAreBuiltFromTheirConfigAndSettings(t *testing.T) {
	for name, c := range map[string]struct {
		block, config string
		template      provider.Template
		path, want    string
	}{
		"cpu and memory are request and limit, and requests overrides": {
			config: "{image: x, cpu: 2, memory: 4Gi, requests: {cpu: 500m}}",
			path:   "{..resources}",
			want:   `{"limits":{"cpu":"2","memory":"4Gi"},"requests":{"cpu":"500m","memory":"4Gi"}}`,
		},
		"a GPU adds its toleration": {
			config: "{image: x, gpu: 2, tolerations: [{key: spot}], pull_secrets: [login], " +
				"node_selector: {size: 1.10}}",
			path: "{..limits} {..tolerations[*].key} {..imagePullSecrets[0].name} {..nodeSelector.size}",
			want: `{"nvidia.com/gpu":"2"} spot nvidia.com/gpu login 1.10`,
		},
		"numbers and booleans are taken as typed, in order": {
			config: "{image: x, env: {Z: 007, B: True, C: 1e3, D: 0x1F, E: no, F: 2024-01-02}}",
			path:   "{..env[5:].value}",
			want:   "007 True 1e3 0x1F no 2024-01-02",
		},
		"a node gets variables about itself, and the user's variables win": {
			config:   "{image: x, env: [{name: PODSCALE_CLUSTER, value: mine}]}",
			template: provider.Template{Type: "a$(b)"},
			path:     "{..env[*].name} {..env[*].value}",
			want: "PODSCALE_NODE_ID PODSCALE_NODE_IP PODSCALE_HEAD_ADDRESS PODSCALE_NODE_TYPE PODSCALE_CLUSTER " +
				"train-head a$$(b) mine",
		},
		"a process's text is escaped, except for the references in its aliases": {
			config: "{image: x, command: [old]}",
			template: provider.Template{Process: provider.Process{
				Wrapper: []string{"wrap"},
				Command: []string{"echo", "$(HOME)"},
				Aliases: map[string]string{"ME": "${PODSCALE_NODE_ID}:$(HOME)"},
			}},
			path: "{..command} {..env[-1:].value}",
			want: `["wrap","echo","$$(HOME)"] $(PODSCALE_NODE_ID):$$(HOME)`,
		},
		"shared memory is not added if the pod mounts its own": {
			config: `spec: {volumes: [{name: own}],
  containers: [{image: x, volumeMounts: [{name: own, mountPath: /dev/shm/}]}]}`,
			template: provider.Template{Process: provider.Process{SharedMemory: true}},
			path:     "{..volumes[*].name}",
			want:     "own",
		},
		"shared memory is a volume in memory": {
			config:   "image: x",
			template: provider.Template{Process: provider.Process{SharedMemory: true}},
			path:     "{..medium} {..mountPath}",
			want:     "Memory /dev/shm",
		},
		"nodes ask not to be evicted, unless a patch says otherwise": {
			config: "image: x",
			block:  "patches: [{patch: {metadata: {annotations: {karpenter.sh/do-not-disrupt: null}}}}]",
			path:   "{..annotations}",
			want:   `{"cluster-autoscaler.kubernetes.io/safe-to-evict":"false","podscale.io/main-container":"main"}`,
		},
		"patches are selected by role and type, and applied in order": {
			config: "image: x",
			block: `patches:
  - {patch: {metadata: {labels: {all: 1}}}}
  - {role: head, patch: {metadata: {labels: {head: x}}}}
  - {role: worker, patch: {metadata: {labels: {all: 2}}}}
  - {node_type: gpu, patch: {metadata: {labels: {gpu: true}}}}
  - {node_type: cpu, patch: {metadata: {labels: {cpu: x}}}}`,
			template: provider.Template{Type: "gpu"},
			path:     "{..labels}",
			want:     `{"all":"2","gpu":"true"}`,
		},
		"a patch adds to lists": {
			config: podWithLists,
			block: `patches: [{patch: {spec: {tolerations: [{key: added}, {key: own}],
  affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: added}]}}}}}]`,
			path: "{..tolerations[*].key} / {..topologyKey}",
			want: "own added / own added",
		},
		"a patch reaches the main container, and puts sidecars after it": {
			config: podWithLists,
			block: `patches: [{patch: {spec: {containers: [
  {name: log, image: y}, {env: [{name: C, value: $(A)}, {name: B, value: 2}]}]}}}]`,
			path: "{..containers[*].name} {..containers[0].env[5:]}",
			want: `app log {"name":"A","value":"a"} {"name":"B","value":"2"} {"name":"C","value":"$(A)"}`,
		},
		"a patch's required affinity narrows each term": {
			config: podWithLists,
			block: `patches: [{patch: {spec: {affinity: {nodeAffinity: {
  requiredDuringSchedulingIgnoredDuringExecution: {
    nodeSelectorTerms: [{matchExpressions: [{key: ssd, operator: Exists}]}]}}}}}}]`,
			path: keysOfEachTerm,
			want: "(zone-a ssd)(zone-b ssd)",
		},
		"a patch's probe, volume and $patch replace what cannot be merged": {
			config: `spec: {tolerations: [{key: own}], volumes: [{name: v, emptyDir: {}}],
  containers: [{image: x, livenessProbe: {exec: {command: [a]}, periodSeconds: 3}}]}`,
			block: `patches: [{patch: {spec: {tolerations: [{$patch: replace}, {key: z}],
  volumes: [{name: v, hostPath: {path: /}}], containers: [{livenessProbe: {tcpSocket: {port: 1}}}]}}}]`,
			path: "{..tolerations} {..volumes} {..livenessProbe}",
			want: `[{"key":"z"}] [{"hostPath":{"path":"/"},"name":"v"}] {"periodSeconds":3,"tcpSocket":{"port":1}}`,
		},
		"a dedicated pool is tolerated in both spellings, and preferred": {
			config: "image: x",
			block:  "dedicated: {}",
			path:   "{..tolerations[*].key} {..preference..key} {..preference..values[0]}",
			want:   "k8s.dask.org/dedicated k8s.dask.org_dedicated k8s.dask.org/node-purpose worker",
		},
		"requiring a dedicated pool narrows each term": {
			config: podWithLists,
			block:  "dedicated: {mode: require, label_key: pool, taint_key: kept}",
			path:   keysOfEachTerm + " {..tolerations[*].key}",
			want:   "(zone-a pool)(zone-b pool) own kept",
		},
		"ignoring a dedicated pool adds no affinity": {
			config: "image: x",
			block:  "dedicated: {mode: ignore}",
			path:   "{..affinity}",
		},
	} {
		t.Run(name, func(t *testing.T) {
			c.template.Config = []byte(c.config)
			if got := lookUp(t, build(t, c.block, c.template).Pod, c.path); got != c.want {
				t.Errorf("got  %s\nwant %s", got, c.want)
			}
		})
	}
}

func TestABadPatchIsAProblemThatShowsNoValue(t *testing.T) {
	for _, patch := range []string{
		"{$retainKeys: [[a]]}",
		"{containers: [{env: [null]}]}",
		"{containers: [{env: [{value: x}]}]}",
		"{$patch: [x]}",
		"{containers: [{$patch: delete}]}",
	} {
		shaper, problems := NewShaper("train", "ml", []byte("patches: [{patch: {spec: "+patch+"}}]"))
		_, more := shaper.Blueprint(provider.Template{Config: []byte("{image: x, env: {A: hunter2}}")})
		if err := settings.Err(append(problems, more...)); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v", patch, err)
		}
	}
}
