package podshape

import (
	"testing"

	"github.com/podscale/podscale/provider"
)

// releasedRevisions were computed by a released podscale, and running nodes depend on them. If one of them changes,
// an upgrade replaces users' nodes. Never edit a revision here: move the change to Shaper.addUnhashed instead.
var releasedRevisions = map[string]struct {
	block, config string
	role          provider.Role
	revision      string
}{
	"the smallest shorthand": {
		config:   "image: busybox",
		revision: "qnncja3eq3",
	},
	"every key of the shorthand": {
		config: `
image: rayproject/ray:2.50.0
cpu: 1.5
memory: 4Gi
requests: {cpu: 500m}
limits: {ephemeral-storage: 10G}
env: {Z: 007, A: $(Z)}
command: [sh, -c]
args: [sleep 1]
node_selector: {pool: cpu}
tolerations: [{key: spot, operator: Exists}]
pull_secrets: [login]`,
		revision: "nsrilertb4",
	},
	"a whole pod": {
		config: `
apiVersion: v1
kind: Pod
metadata:
  generateName: worker-
  uid: copied-from-a-live-pod
  labels: {team: red}
  annotations: {karpenter.sh/do-not-disrupt: "false"}
spec:
  hostNetwork: true
  initContainers: [{name: setup, image: busybox}]
  containers:
    - {name: proxy, image: mesh}
    - {name: ray-worker, image: ray, resources: {requests: {cpu: 2}}, envFrom: [{secretRef: {name: keys}}]}
status: {phase: Running}`,
		revision: "ie4e09m43o",
	},
	"a whole pod whose container has no name": {
		config:   "spec: {containers: [{image: busybox}]}",
		revision: "qnncja3eq3",
	},
	"a bundle with a service, an ingress and claims": {
		config: `
pod:
  spec:
    volumes: [{name: scratch, persistentVolumeClaim: {claimName: data}}]
    containers: [{image: busybox, env: [{name: ME, value: "${RAY_POD_NAME}"}]}]
service: {spec: {ports: [{port: 8000}]}}
ingress: {spec: {rules: [{host: "${RAY_POD_NAME}.example.org"}]}}
volume_claims:
  - {metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
  - {metadata: {name: "cache-${RAY_POD_NAME}"}, spec: {resources: {requests: {storage: 2Gi}}}}`,
		revision: "hlf6s3faf3",
	},
	"GPUs": {
		config:   "{image: ray, gpu: 2}",
		revision: "26ptbdcchj",
	},
	"other accelerators, one of them already tolerated": {
		config: `
image: ray
tolerations: [{key: amd.com/gpu}]
limits: {amd.com/gpu: 1, google.com/tpu: 4, habana.ai/gaudi: 1, aws.amazon.com/neuroncore: 2,
  nvidia.com/mig-1g.5gb: 1, example.org/gpu-mem: 8000, example.org/fpga: 1}`,
		revision: "go3mfh3hhd",
	},
	"patches": {
		config: podWithLists,
		block: `
patches:
  - patch: {metadata: {labels: {all: 1}, annotations: {karpenter.sh/do-not-disrupt: null}}}
  - {role: head, patch: {metadata: {labels: {head: x}}}}
  - node_type: cpu
    patch:
      spec:
        tolerations: [{key: added}]
        containers: [{name: log, image: y}, {env: [{name: C, value: c}, {name: B, value: b}]}]
        affinity:
          podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: added}]}
          nodeAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
              nodeSelectorTerms: [{matchExpressions: [{key: ssd, operator: Exists}]}]`,
		revision: "0l035cekns",
	},
	"a preferred dedicated pool, with a GPU": {
		config:   "{image: ray, gpu: 1}",
		block:    "dedicated: {}",
		revision: "r6fm1r9ljm",
	},
	"a required dedicated pool": {
		config:   podWithLists,
		block:    "dedicated: {mode: require, taint_key: kept, label_key: pool}",
		revision: "9aekujh6rt",
	},
	"the head, with a required dedicated pool": {
		config:   "image: busybox",
		block:    "dedicated: {mode: require}",
		role:     provider.Head,
		revision: "9vkgs0n55p",
	},
	"shared volumes, with a claim of the node's own": {
		config: "{pod: {image: busybox}, volume_claims: [{metadata: {name: scratch}}]}",
		block: `
volumes:
  nfs: {nfs: {server: nfs.example.org, path: /x}, mount_path: /shared}
  fast_disk: {size: 1Gi, mount_path: /fast, node_types: [cpu]}
  theirs: {claim: theirs, mount_path: /theirs, read_only: true}
  elsewhere: {claim: other, mount_path: /other, node_types: [gpu]}`,
		revision: "9dhf0l0bbr",
	},
	"companions' addresses": {
		config: `
spec:
  initContainers: [{name: setup, image: busybox}]
  containers: [{image: busybox, env: [{name: API_PORT, value: mine}]}]`,
		block: `
companions:
  redis: {preset: redis}
  board: {preset: tensorboard, logs: "s3://logs"}
  my-db: {address: "db.example.org:5432"}
  api: {image: x, ports: [80, {name: admin, port: 81}]}
  quiet: {image: x}`,
		revision: "te13o054oa",
	},
}

func TestReleasedRevisionsStayTheSameWhateverPodscaleAdds(t *testing.T) {
	fullProcess := provider.Process{
		Wrapper:      []string{"wrap"},
		Command:      []string{"start"},
		Args:         []string{"--now"},
		Env:          map[string]string{"A": "a"},
		Aliases:      map[string]string{"ME": "${PODSCALE_NODE_ID}"},
		TokenEnv:     "TOKEN",
		Ports:        []provider.Port{{Name: "gcs", Number: 6379}},
		Files:        provider.Files{Digest: "digest", Size: 1},
		BeforeStop:   []string{"drain"},
		SharedMemory: true,
		ManagesNodes: true,
		RunOnce:      true,
	}
	for name, c := range releasedRevisions {
		t.Run(name, func(t *testing.T) {
			template := provider.Template{Type: "cpu", Role: c.role, Config: []byte(c.config)}
			if got := build(t, c.block, template).Shape.Revision; got != c.revision {
				t.Errorf("got %s, want %s", got, c.revision)
			}
			template.Process = fullProcess
			template.Hosts = 2
			if got := build(t, c.block, template).Shape.Revision; got != c.revision {
				t.Errorf("with a process: got %s, want %s", got, c.revision)
			}
		})
	}
}
