package podshape

import (
	"fmt"
	"strings"
	"testing"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/settings"
)

func TestCompanionsAreShapedFromTheirKeys(t *testing.T) {
	const mounts = `{range ..containers[0].volumeMounts[*]}{.mountPath}={.readOnly} {end}`
	for _, c := range []struct{ companion, path, want string }{
		{`{preset: redis}`, `{..args}`, `["redis-server","--port","6379","--protected-mode","no","--save",""]`},
		{`{preset: redis, ports: [7000], args: [--maxmemory, 1gb], volume: {size: 1Gi}}`, `{..args}`,
			`["redis-server","--port","7000","--protected-mode","no","--dir","/data","--appendonly","yes","--maxmemory","1gb"]`},
		{`{preset: tensorboard, logs: shared/a/b}`, `{..args[1]} ` + mounts, `--logdir=/logs/volume/shared/a/b /logs/volume/shared=true `},
		{`{preset: tensorboard, logs: {x: pvc://old/1, y: pvc://old/2}}`, `{..args[1]} ` + mounts, `--logdir_spec=x:/logs/pvc/old/1,y:/logs/pvc/old/2 /logs/pvc/old=true `},
		{`{preset: tensorboard, logs: "gs://b/$(X)", credentials_secret: key}`, `{..args[1]} {..secretName} {..env[?(@.name=="GOOGLE_APPLICATION_CREDENTIALS")].value}`,
			`--logdir=gs://b/$$(X) key /var/run/podscale/credentials/key.json`},
		{`{preset: tensorboard, logs: "s3://b", credentials_secret: aws}`, `{..args[1]} {..secretRef.name}`, `--logdir=s3://b aws`},
		{`{image: x, ports: [80], liveness_probe: {httpGet: {path: /z}}, startup_probe: {grpc: {}}}`, `{..readinessProbe.tcpSocket.port} {..httpGet.port} {..grpc.port}`, `80 80 80`},
		{`{image: x, mounts: [shared], sidecars: [{name: s, image: y}]}`, `{.spec.containers[*].name} {..mountPath}`, `main s /shared /shared`},
		{`{image: x, kind: Job, sidecars: [{name: s, image: y}]}`, `{.spec.restartPolicy} {.spec.initContainers[0].restartPolicy}`, `Never Always`},
		{`{pod: {spec: {containers: [{name: c, image: x}]}}, service_account: theirs}`, `{..serviceAccountName} {..env[?(@.name=="MY_DB_PORT")].value}`, `theirs 5432`},
	} {
		shaper, problems := NewShaper("train", "ml", []byte(`{volumes: {shared: {claim: theirs, mount_path: /shared}}, companions: {my-db: {address: "db:5432"}, it: `+c.companion+`}}`))
		if err := settings.Err(problems); err != nil {
			t.Errorf("%s: %v", c.companion, err)
		} else if got := lookUp(t, shaper.Companions[0].Template, c.path); got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", c.companion, got, c.want)
		}
	}
}

func TestNodesGetAddressesAndTheirOwnTypesVolumes(t *testing.T) {
	const block = `
volumes: {all: {claim: a, mount_path: /a}, some: {claim: b, mount_path: /b, node_types: [gpu]}, none: {claim: c}}
companions: {redis: {preset: redis, address: cache.example.org}, api: {image: x, ports: [80, {name: admin, port: 81}]}, quiet: {image: x}}`
	const query = `{..mountPath} {range ..env[*]}{.name}={.value} {end}`
	for nodeType, mounts := range map[string]string{"cpu": "/a ", "gpu": "/a /b "} {
		got := lookUp(t, shape(t, block, provider.Template{Type: nodeType, Config: []byte(`{image: x, env: {API_PORT: mine}}`)}).Pod, query)
		if !strings.HasPrefix(got, mounts) || strings.Count(got, "/") != strings.Count(mounts, "/") ||
			!strings.Contains(got, "API_HOST=train-api API_PORT_ADMIN=81 REDIS_HOST=cache.example.org REDIS_PORT=6379 ") || !strings.HasSuffix(got, "API_PORT=mine ") {
			t.Errorf("%s: %s", nodeType, got)
		}
	}
}

func TestMistakesBesideTheNodesAreNamedWithTheirPlace(t *testing.T) {
	for block, want := range map[string]string{
		`volumes: {a: {nfs: {server: s, path: /}, claim: c}}`:       "volumes.a: needs only one of",
		`volumes: {a: {storage_class: fast}}`:                       "volumes.a.size: missing",
		`volumes: {a: {size: 1Gi, access_modes: [ReadWriteManyy]}}`: "did you mean ReadWriteMany?",
		`volumes: {a: {claim: podscale-train-volume-b}}`:            "volumes.a.claim: podscale-train-volume-b is this cluster's own",
		`volumes: {a_b: {size: 1Gi}, a-b: {size: 1Gi}}`:             "already has a PersistentVolumeClaim",
		`companions: {Redis: {preset: redis}}`:                      `companions.Redis: "Redis" is not allowed`,
		`companions: {a: {preset: reddis}}`:                         "did you mean redis?",
		`{companions: {a: {image: x, rules: [{resources: [pods], verbs: [get]}]}}, manifests: [{kind: Role, metadata: {name: train-a}}]}`: `already has a Role named "train-a"`,
		`companions: {a: {}}`:                                                           "companions.a",
		`companions: {head: {preset: redis}}`:                                           `already has a Service named "train-head"`,
		`companions: {a: {image: x, completions: 2}}`:                                   "companions.a.completions: is for kind: Job",
		`companions: {a: {image: x, ports: [70000]}}`:                                   "companions.a.ports.0: ",
		`companions: {a: {image: x, expose: {ingress: {}}}}`:                            "companions.a.expose: needs the companion to have ports",
		`companions: {a: {image: x, ports: [1], expose: {istio: {}}}}`:                  "companions.a.expose.istio.gateway: missing",
		`companions: {a: {image: x, service_account: s, rules: [{verbs: [get]}]}}`:      "companions.a.rules: give it an account of its own",
		`companions: {a: {address: "redis://user:secret@host"}}`:                        "companions.a.address: must be HOST or HOST:PORT",
		`companions: {a: {preset: tensorboard, logs: "pvc://c/../x"}}`:                  "companions.a.logs: ",
		`companions: {a: {preset: tensorboard, logs: shared}}`:                          `provider.volumes has no "shared"`,
		`manifests: [{apiVersion: v1, kind: Namespace, metadata: {name: a}}]`:           "manifests.0.kind: a Namespace cannot go with the cluster",
		`manifests: [{apiVersion: apps/v1, kind: Deployment, metadata: {nam: a}}]`:      "did you mean name?",
		`manifests: [{apiVersion: a.b/v1, kind: C, metadata: {name: a, namespace: x}}]`: `names the namespace "x"`,
	} {
		var got string
		_, problems := NewShaper("train", "ml", []byte(block))
		for _, problem := range problems {
			got += fmt.Sprintf("%s: %s\n", strings.Join(problem.Path, "."), problem.Message)
		}
		if !strings.Contains(got, want) || strings.Contains(got, "secret") {
			t.Errorf("%s:\n got %swant %s", block, got, want)
		}
	}
}
