package podshape

import (
	"cmp"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/settings"
)

func TestCompanionsAreBuiltFromTheirKeys(t *testing.T) {
	const mounts = `{range ..containers[0].volumeMounts[*]}{.mountPath}={.readOnly} {end}`
	for _, c := range []struct{ companion, path, want string }{
		{
			companion: `{preset: redis}`,
			path:      `{..args}`,
			want:      `["redis-server","--port","6379","--protected-mode","no","--save",""]`,
		},
		{
			companion: `{preset: redis, ports: [7000], args: [--maxmemory, 1gb], volume: {size: 1Gi}}`,
			path:      `{..args}`,
			want: `["redis-server","--port","7000","--protected-mode","no",` +
				`"--dir","/data","--appendonly","yes","--maxmemory","1gb"]`,
		},
		{
			companion: `{preset: tensorboard, logs: shared/a/b}`,
			path:      `{..args[1]} ` + mounts,
			want:      `--logdir=/logs/volume/shared/a/b /logs/volume/shared=true `,
		},
		{
			companion: `{preset: tensorboard, logs: {x: pvc://old/1, y: pvc://old/2}}`,
			path:      `{..args[1]} ` + mounts,
			want:      `--logdir_spec=x:/logs/pvc/old/1,y:/logs/pvc/old/2 /logs/pvc/old=true `,
		},
		{
			companion: `{preset: tensorboard, logs: "gs://b/$(X)", credentials_secret: key}`,
			path:      `{..args[1]} {..secretName} {..env[?(@.name=="GOOGLE_APPLICATION_CREDENTIALS")].value}`,
			want:      `--logdir=gs://b/$$(X) key /var/run/podscale/credentials/key.json`,
		},
		{
			companion: `{preset: tensorboard, logs: "s3://b", credentials_secret: aws}`,
			path:      `{..args[1]} {..secretRef.name}`,
			want:      `--logdir=s3://b aws`,
		},
		{
			companion: `{image: x, ports: [80], liveness_probe: {httpGet: {path: /z}}, startup_probe: {grpc: {}}}`,
			path:      `{..readinessProbe.tcpSocket.port} {..httpGet.port} {..grpc.port}`,
			want:      `80 80 80`,
		},
		{
			companion: `{image: x, mounts: [shared], sidecars: [{name: s, image: y}]}`,
			path:      `{.spec.containers[*].name} {..mountPath}`,
			want:      `main s /shared /shared`,
		},
		{
			companion: `{image: x, kind: Job, sidecars: [{name: s, image: y}]}`,
			path:      `{.spec.restartPolicy} {.spec.initContainers[0].restartPolicy}`,
			want:      `Never Always`,
		},
		{
			companion: `{pod: {spec: {containers: [{name: c, image: x}]}}, service_account: theirs}`,
			path:      `{..serviceAccountName} {..env[?(@.name=="MY_DB_PORT")].value}`,
			want:      `theirs 5432`,
		},
	} {
		block := `{volumes: {shared: {claim: theirs, mount_path: /shared}}, ` +
			`companions: {my-db: {address: "db:5432"}, it: ` + c.companion + `}}`
		shaper, problems := NewShaper("train", "ml", []byte(block))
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
companions:
  redis: {preset: redis, address: cache.example.org}
  api: {image: x, ports: [80, {name: admin, port: 81}]}
  quiet: {image: x}`
	const addresses = "API_HOST=train-api API_PORT_ADMIN=81 REDIS_HOST=cache.example.org REDIS_PORT=6379 "
	const query = `{..mountPath} {range ..env[*]}{.name}={.value} {end}`
	for nodeType, mounts := range map[string]string{"cpu": "/a ", "gpu": "/a /b "} {
		template := provider.Template{Type: nodeType, Config: []byte(`{image: x, env: {API_PORT: mine}}`)}
		got := lookUp(t, build(t, block, template).Pod, query)
		if !strings.HasPrefix(got, mounts) || strings.Count(got, "/") != strings.Count(mounts, "/") ||
			!strings.Contains(got, addresses) || !strings.HasSuffix(got, "API_PORT=mine ") {
			t.Errorf("%s: %s", nodeType, got)
		}
	}
}

// Package settings reserves the names of the objects that this package builds, so the two must agree on their kinds.
func TestAManifestCannotTakeTheNameOfABuiltObject(t *testing.T) {
	const block = `
companions:
  job: {image: x, kind: Job, volume: {size: 1Gi, mount_path: /data}}
  web: {image: x, ports: [80], rules: [{resources: [pods], verbs: [get]}], expose: {ingress: {}, istio: {gateway: g}}}
expose_dashboard: {ingress: {}, istio: {gateway: g}}
`
	shaper, problems := NewShaper("train", "ml", []byte(block))
	if err := settings.Err(problems); err != nil {
		t.Fatal(err)
	}
	objects := append(shaper.Dashboard(nil, nil), shaper.Data...)
	for _, companion := range shaper.Companions {
		objects = append(objects, shaper.Compose(companion, "")...)
	}
	for _, object := range objects {
		kind := cmp.Or(object.GetObjectKind().GroupVersionKind().Kind, reflect.TypeOf(object).Elem().Name())
		manifest := fmt.Sprintf("{apiVersion: example.org/v1, kind: %s, metadata: {name: %s}}", kind, object.GetName())
		_, problems := NewShaper("train", "ml", []byte(block+"manifests: ["+manifest+"]"))
		if err := settings.Err(problems); err == nil || !strings.Contains(err.Error(), "already has a "+kind) {
			t.Errorf("%s: got %v", manifest, err)
		}
	}
}
