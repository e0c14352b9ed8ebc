package spec

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/podscale/podscale/config"
	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes"
)

// loadBesideProject loads a text as `validate` and `up` do, beside the folder of writeProject. It returns the objects
// that the cluster would have, and its messages with no folder in them.
func loadBesideProject(t *testing.T, text string) (objects, messages string) {
	t.Helper()
	folder := writeProject(t)
	file, err := config.Parse(filepath.Join(folder, "c.yaml"), []byte(text), config.Options{})
	must(t, err)
	p, err := kubernetes.Open(t.Context(), provider.Config{Cluster: file.Name, Namespace: "team"})
	must(t, err)
	defer p.Close()
	cluster, err := Loader{Name: file.Name, Provider: p, Frameworks: frameworks}.FromFile(t.Context(), file)
	if err != nil {
		return "", strings.ReplaceAll(err.Error(), folder+"/", "")
	}
	whole, err := cluster.BootstrapSpec(nil)
	must(t, err)
	whole.Record = nil // It holds the text as written.
	rendered, err := p.Render(t.Context(), whole)
	must(t, err)
	return string(rendered), strings.ReplaceAll(config.Problems(cluster.Warnings).Error(), folder+"/", "")
}

// withNodeType returns a file whose one node type is on line 3, followed by further keys.
func withNodeType(nodeType, keys string) string {
	return "cluster_name: c\nframework: none\navailable_node_types: {w: {" + nodeType + "}}\n" + keys
}

func withKeys(keys string) string { return withNodeType("node_config: {image: x, command: [x]}", keys) }

func TestAQuotedNumberIsANumberWhereKubernetesAlsoTakesAName(t *testing.T) {
	const pod = `node_config: {pod: {spec: {containers: [{image: x, readinessProbe: {httpGet: {port: N}}}]}},
  service: {spec: {ports: [{port: 1, targetPort: N}]}}}`
	for _, text := range []string{
		withNodeType(pod, ""),
		withKeys("provider: {services: [{metadata: {name: s}, spec: {ports: [{port: 1, targetPort: N}]}}]}"),
		withKeys("provider: {patches: [{patch: {spec: {containers: [{livenessProbe: {tcpSocket: {port: N}}}]}}}]}"),
		withKeys("provider: {companions: {a: {image: x, readiness_probe: {httpGet: {port: N}}}}}"),
		withKeys(`provider: {manifests: [
  {apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: b}, spec: {minAvailable: N}}]}`),
	} {
		load := func(value string) (string, string) {
			return loadBesideProject(t, strings.ReplaceAll(text, "N}", value+"}"))
		}
		want, _ := load("10001")
		got, messages := load(`"10001"`)
		if diff := cmp.Diff(want, got); diff != "" || !strings.Contains(got, ": 10001\n") {
			t.Errorf("%s\n%s%s", text, messages, diff)
		}
		for _, name := range []string{"http", "1e3x", "50%"} {
			if got, messages := load(name); !strings.Contains(got, ": "+name+"\n") {
				t.Errorf("%s\nlost %s: %s", text, name, messages)
			}
		}
		for _, bad := range []string{`"10,001"`, "true", "1.5", "99999999999"} {
			if _, messages := load(bad); !strings.Contains(messages, ": expected a whole number, a port's name or") {
				t.Errorf("%s\nwith %s got %q", text, bad, messages)
			}
		}
	}
}

func TestALikelyMistakeGetsAMessageAtItsKey(t *testing.T) {
	const mounts = "file_mounts: {/a: project, /b: project/main.py}\nrsync_exclude:\n"
	service := func(name, selector string) string {
		object := "{metadata: {name: " + name + "}, spec: {selector: {" + selector + "}}}"
		return withKeys("provider: {services: [" + object + "]}")
	}
	for _, test := range []struct{ text, want string }{
		{
			withNodeType("node_config: {image: x, memory: 4}", ""),
			"3:52: available_node_types.w.node_config.memory: 4 means 4 bytes; did you mean 4Mi or 4Gi?",
		},
		{
			withNodeType("node_config: {spec: {containers: [{image: x, resources: {limits: {memory: 512m}}}]}}", ""),
			"limits.memory: 512m means 0.512 bytes; did you mean 512Mi or 512Gi?",
		},
		{withNodeType("node_config: {image: x, cpu: 500}", ""), "cpu: 500 means 500 whole CPUs"},
		{withNodeType("node_config: {image: x, limits: {ephemeral-storage: 20}}", ""), "20 means 20 bytes"},
		{withNodeType("node_config: {image: x}, resources: {memory: 8}", ""), "resources.memory: means 8 bytes"},
		{withKeys("provider: {volumes: {v: {size: 10, storage_class: s}}}"), "4:26: provider.volumes.v.size: 10 means"},
		{withKeys("provider: {companions: {a: {image: x, memory: '256'}}}"), "a.memory: 256 means 256 bytes"},
		{
			withKeys("provider: {patches: [{patch: {spec: {volumes: [{name: v, emptyDir: {sizeLimit: 2}}]}}}]}"),
			"emptyDir.sizeLimit: 2 means 2 bytes",
		},
		{withNodeType("node_config: {image: x, cpu: 96, memory: 4000000000, env: {memory: 4}}", ""), ""},
		{withNodeType("node_config: {image: x, memory: 1Mi, requests: {memory: 0}}", ""), ""},

		{withKeys(mounts + "- '*.pyc'\n- ./run.log"), `7:3: rsync_exclude.1: "./run.log" matches nothing`},
		{withKeys(mounts + "- project/.git"), `write "/.git"`},
		{withKeys(mounts + "- '*.pyc'\n- project/absent\n- run.log"), ""},
		{withKeys("rsync_exclude: [./run.log]"), ""},

		{service("s", "ray.io/node-type: head"), "provider.services.0.spec.selector: also selects such pods"},
		{service("s", "dask.org/component: scheduler"), "add the label dask.org/cluster-name"},
		{service("s", "podscale.io/role: worker"), "add the label podscale.io/cluster"},
		{service("s", "ray.io/node-type: head, ray.io/cluster: c"), ""},
		{service("s", "ray.io/node-type: head, app: mine"), ""},
		{service("c-head", "podscale.io/role: head"), ""},

		{withKeys("provider: {manifests: [{apiVersion: v1, kind: configmap}]}"), "did you mean ConfigMap?"},
		{withKeys("provider: {manifests: [{apiVersion: v1}]}"), "provider.manifests.0.kind: missing"},
		{withKeys("provider: {manifests: [{Kind: Secret}]}"), "0.Kind: unknown key; did you mean kind?"},
		{withKeys("provider: {manifests: [{apiVersion: a.b/v1, kind: JOB, metadata: {name: a}}]}"), ""},
	} {
		_, got := loadBesideProject(t, test.text)
		if !strings.Contains(got, test.want) || test.want == "" && got != "" || strings.Contains(got, "\n") {
			t.Errorf("%s\ngot  %s\nwant %s", test.text, got, test.want)
		}
	}
}

func TestADaskClustersBadNameIsReportedAtThatName(t *testing.T) {
	_, got := loadBesideProject(t, `kind: DaskCluster
metadata: {name: my lab}
spec:
  scheduler: {spec: {containers: [{name: s, image: dask}]}}
  worker: {spec: {containers: [{name: w, image: dask}]}}`)
	if !strings.HasPrefix(got, `c.yaml:2:12: metadata.name: "my lab" is not allowed`) {
		t.Error(got)
	}
}
