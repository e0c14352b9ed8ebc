package settings

import (
	"fmt"
	"strings"
	"testing"
)

func TestMistakesAreReportedWithTheirPathAndNoPassword(t *testing.T) {
	for _, c := range []struct{ block, want string }{
		{`volumes: {a: {nfs: {server: s, path: /}, claim: c}}`, "volumes.a: needs only one of"},
		{`volumes: {a: {storage_class: fast}}`, "volumes.a.size: missing"},
		{`volumes: {a: {size: 1Gi, access_modes: [ReadWriteManyy]}}`, "did you mean ReadWriteMany?"},
		{
			`volumes: {a: {claim: podscale-train-volume-b}}`,
			"volumes.a.claim: podscale-train-volume-b is this cluster's own",
		},
		{`volumes: {a_b: {size: 1Gi}, a-b: {size: 1Gi}}`, "already has a PersistentVolumeClaim"},
		{`companions: {Redis: {preset: redis}}`, `companions.Redis: "Redis" is not allowed`},
		{`companions: {a: {preset: reddis}}`, "did you mean redis?"},
		{
			`manifests: [{kind: Role, metadata: {name: train-a}}, {kind: Role, metadata: {name: train-a}}]`,
			`already has a Role named "train-a"`,
		},
		{`companions: {a: {}}`, "companions.a"},
		{`companions: {head: {preset: redis}}`, `already has a Service named "train-head"`},
		{`companions: {a: {image: x, completions: 2}}`, "companions.a.completions: is for kind: Job"},
		{`companions: {a: {image: x, ports: [70000]}}`, "companions.a.ports.0: "},
		{
			`companions: {a: {image: x, expose: {ingress: {}}}}`,
			"companions.a.expose: needs the companion to have ports",
		},
		{
			`companions: {a: {image: x, ports: [1], expose: {istio: {}}}}`,
			"companions.a.expose.istio.gateway: missing",
		},
		{
			`companions: {a: {image: x, service_account: s, rules: [{verbs: [get]}]}}`,
			"companions.a.rules: give it an account of its own",
		},
		{`companions: {a: {address: "redis://user:secret@host"}}`, "companions.a.address: must be HOST or HOST:PORT"},
		{`companions: {a: {preset: tensorboard, logs: "pvc://c/../x"}}`, "companions.a.logs: "},
		{`companions: {a: {preset: tensorboard, logs: shared}}`, `provider.volumes has no "shared"`},
		{
			`manifests: [{apiVersion: v1, kind: Namespace, metadata: {name: a}}]`,
			"manifests.0.kind: a Namespace cannot go with the cluster",
		},
		{`manifests: [{apiVersion: apps/v1, kind: Deployment, metadata: {nam: a}}]`, "did you mean name?"},
		{`manifests: [{apiVersion: policy/v1, kind: PodDisruptionBudget, spek: {}}]`, "did you mean spec?"},
		{`manifests: [{apiVersion: flowcontrol.apiserver.k8s.io/v1, kind: Flowschema}]`, "did you mean FlowSchema?"},
		{`manifests: [{apiVersion: extensions/v1beta1, kind: Ingress, metadata: {name: a}}]`, "networking.k8s.io/v1"},
		{`manifests: [{apiVersion: a.b/v1, kind: C, metadata: {name: a, namespace: x}}]`, `names the namespace "x"`},
	} {
		var got string
		_, problems := Parse("train", "ml", []byte(c.block))
		for _, problem := range problems {
			got += fmt.Sprintf("%s: %s\n", strings.Join(problem.Path, "."), problem.Message)
		}
		if !strings.Contains(got, c.want) || strings.Contains(got, "secret") {
			t.Errorf("%s:\n got %swant %s", c.block, got, c.want)
		}
	}
}
