package config_test

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"

	"github.com/podscale/podscale/config"
)

// sampleFiles returns the text of each file in testdata, by name. There is one for each supported format.
func sampleFiles(t testing.TB) map[string]string {
	texts := map[string]string{}
	paths, _ := filepath.Glob("testdata/*.yaml")
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		texts[filepath.Base(path)] = string(text)
	}
	return texts
}

func parse(t *testing.T, name, text string) *config.Cluster {
	t.Helper()
	cluster, err := config.Parse(name, []byte(text), config.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return cluster
}

func converted(t *testing.T, name, text string) string {
	t.Helper()
	out, err := parse(t, name, text).Converted()
	if err != nil {
		t.Fatal(err)
	}
	return string(out)
}

// outline summarizes a cluster, with one line for each node type.
func outline(c *config.Cluster) string {
	text := fmt.Sprintf("%s %s head=%s max=%d", c.Name, c.Framework, c.HeadType, c.MaxWorkers)
	for _, t := range c.NodeTypes {
		text += fmt.Sprintf("\n%s %d-%d x%d %v idle=%s setup=%d %v",
			t.Name, t.MinWorkers, t.MaxWorkers, t.Hosts, t.Resources, t.IdleTimeout, len(t.SetupCommands), t.StartFlags)
	}
	return text
}

func TestEachFormatIsReadAndConvertsToAFileWithNoWarnings(t *testing.T) {
	want := map[string]struct {
		outline  string
		warnings int
	}{
		"ray-head-node.yaml": {
			outline: "old ray head=head max=3\n" +
				"head 0-0 x1 map[CPU:0] idle=5m0s setup=1 []\n" +
				"worker 1-3 x1 map[disk:2] idle=5m0s setup=2 []",
			warnings: 13,
		},
		"ray-minimal.yaml": {
			outline: "tiny ray head=head max=1\n" +
				"head 0-0 x1 map[] idle=5m0s setup=0 []\n" +
				"worker 0-1 x1 map[] idle=5m0s setup=0 []",
			warnings: 3,
		},
		"ray-node-types.yaml": {
			outline: "typed ray head=main max=6\n" +
				"main 0-0 x1 map[] idle=5m0s setup=0 []\n" +
				"large 0-6 x1 map[licence:2] idle=1m30s setup=1 []\n" +
				"main-worker 0-2 x1 map[] idle=5m0s setup=0 []",
			warnings: 4,
		},
		"dask-worker.yaml": {
			outline: "dask-worker dask head=scheduler max=10\n" +
				"scheduler 0-0 x1 map[] idle=5m0s setup=0 []\n" +
				"worker 0-10 x1 map[CPU:2 disk:1] idle=5m0s setup=0 []",
			warnings: 2,
		},
		"raycluster.yaml": {
			outline: "kube ray head=headgroup max=5002\n" +
				"headgroup 0-0 x1 map[CPU:0] idle=30s setup=0 [--disable-usage-stats]\n" +
				"readers 0-2 x1 map[reader:1] idle=30s setup=1 [--object-store-memory=100000000]\n" +
				"tpu 0-5000 x4 map[] idle=30s setup=0 []",
			warnings: 7,
		},
		"daskcluster.yaml": {
			outline: "frames dask head=scheduler max=5\n" +
				"scheduler 0-0 x1 map[] idle=5m0s setup=0 []\n" +
				"worker 1-5 x1 map[CPU:1] idle=5m0s setup=0 []\n" +
				"highmem 0-0 x1 map[MEMORY:3.2e+10] idle=5m0s setup=0 []",
			warnings: 5,
		},
	}
	for name, text := range sampleFiles(t) {
		cluster := parse(t, name, text)
		if got := outline(cluster); got != want[name].outline || len(cluster.Warnings) != want[name].warnings {
			t.Errorf("%s:\n%s\nwith %d warnings: %v", name, got, len(cluster.Warnings), cluster.Warnings)
		}
		once := converted(t, name, text)
		again := parse(t, "other.yaml", once)
		if outline(again) != outline(cluster) || len(again.Warnings) > 0 || converted(t, name, once) != once {
			t.Errorf("%s, converted, gives %s and %v", name, outline(again), again.Warnings)
		}
	}
}

func TestOldStartFlagsAreTranslatedAndNothingElseIsTouched(t *testing.T) {
	for _, test := range []struct{ old, want string }{
		{
			"ulimit -n 1; ray start --head --redis-port 6379 --autoscaling-config ~/c.yaml --block",
			"ulimit -n 1; ray start --head --port 6379 --block",
		},
		{
			"ray start --redis-address=$RAY_HEAD_IP:6379 --num-cpus=$(nproc --all) && echo ok",
			"ray start --address=$RAY_HEAD_IP:6379 && echo ok",
		},
		{
			`ray start --include-webui --resources='{"a b": 1}' --redis-max-memory=1 --webui-host=x`,
			"ray start --include-dashboard=true --dashboard-host=x",
		},
		{
			"other --redis-port=1 --memory 2; ray start --head; other --memory=3",
			"other --redis-port=1 --memory 2; ray start --head; other --memory=3",
		},
	} {
		cluster := parse(t, "c.yaml", fmt.Sprintf("cluster_name: c\nhead_start_ray_commands: [%q]", test.old))
		if got := cluster.NodeTypes[0].StartCommands[0]; got != test.want {
			t.Errorf("got  %s\nwant %s", got, test.want)
		}
	}
}

func TestAFileMeansTheSameHoweverItWasSaved(t *testing.T) {
	encoded := func(e encoding.Encoding) func(string) string {
		return func(text string) string {
			saved, _ := e.NewEncoder().String(strings.ReplaceAll(text, "\n", "\r\n"))
			return saved
		}
	}
	for way, save := range map[string]func(string) string{
		"UTF-8 with a BOM":     encoded(unicode.UTF8BOM),
		"Windows-1252":         encoded(charmap.Windows1252),
		"UTF-16LE":             encoded(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)),
		"UTF-16BE with no BOM": encoded(unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)),
		"UTF-32":               encoded(utf32.UTF32(utf32.LittleEndian, utf32.UseBOM)),
		"old Mac lines":        func(s string) string { return strings.ReplaceAll(s, "\n", "\r") },
		"markers around":       func(s string) string { return "---\n" + s + "---\n...\n\x1a" },
		"spaces at ends":       func(s string) string { return strings.ReplaceAll(s, "\n", " \t\n") },
		"no last newline":      strings.TrimSpace,
	} {
		for name, text := range sampleFiles(t) {
			if got := converted(t, name, save("# café\n"+text)); got != converted(t, name, text) {
				t.Errorf("%s as %s gives:\n%s", name, way, got)
			}
		}
	}
}

func TestMistakesAreReportedWithTheirPosition(t *testing.T) {
	const start = "cluster_name: c\nframework: none\n"
	const typed = start + "available_node_types:\n  w:\n"
	for _, test := range []struct{ text, want string }{
		{"", "c.yaml: is empty (`podscale init` writes a starter)"},
		{"```yaml\na: b\n```", "c.yaml:1: begins with a Markdown fence"},
		{"- a", "c.yaml:1:1: is not a cluster file"},
		{"kind: StatefulSet", "c.yaml:1:1: kind: podscale cannot run a StatefulSet"},
		{start + "---\na: b", "c.yaml:4: a second document begins here"},
		{start + "framework: ray", "c.yaml:3:1: framework: duplicate key; it is also on line 2"},
		{typed + "\tmax_workers: 1", "c.yaml:5: not valid YAML: this line is indented with a tab"},
		{typed + "\u00a0 \u00a0 hosts: 1", "c.yaml:5: has a no-break space"},
		{"cluster_name: “c”", "c.yaml:1:15: cluster_name: has curly quotes"},
		{"cluster_name: caf\xe9", "c.yaml:1: is not UTF-8"},
		{"cluster_name: {{ .Name }}", "is this a template that was not filled in?"},
		{
			typed + "    max_worker: 1",
			"c.yaml:5:5: available_node_types.w.max_worker: unknown key; did you mean max_workers?",
		},
		{
			typed + "    min_workers: 1.5",
			`c.yaml:5:18: available_node_types.w.min_workers: expected a whole number, found "1.5"`,
		},
		{typed + "    max_workers: 20001", "is past the limit of 20000 nodes"},
		{typed + "    hosts: 0", "c.yaml:5:5: available_node_types.w.hosts: must be at least 1, not 0"},
		{typed + "head_node_type: v", `c.yaml:5:1: head_node_type: there is no node type "v"; expected one of w`},
		{"cluster_name: c\nmin_workers: few", `c.yaml:2:14: min_workers: expected a whole number, found "few"`},
		{typed + "    min_workers: 3\nmax_workers: 2", "c.yaml:6:1: max_workers: 2 is below the 3"},
		{
			"kind: RayCluster\nspec: {headGroupSpec: {template: {}}, workerGroupSpec: []}",
			"c.yaml:2:39: spec.workerGroupSpec: unknown key; did you mean workerGroupSpecs?",
		},
		{"kind: RayCluster\nspec: {headGroupSpec: {}}", "c.yaml:2:8: spec.headGroupSpec: needs a map under template"},
		{
			"{kind: RayCluster, metadata: {name: a}}\n---\n{kind: DaskCluster, metadata: {a: b}}",
			"the file holds 2 clusters; choose one with --name",
		},
	} {
		_, err := config.Parse("c.yaml", []byte(test.text), config.Options{})
		if err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%q:\ngot  %v\nwant %s", test.text, err, test.want)
		}
	}
}

func TestAnchorsAndMergeKeysWork(t *testing.T) {
	cluster := parse(t, "c.yaml", `{cluster_name: c, framework: none, available_node_types: {
  a: &a {max_workers: 3, hosts: 2, resources: &r {x: 1}}, b: {max_workers: 4, <<: [{hosts: 5}, *a]}}}`)
	const want = "c none head= max=7\na 0-3 x2 map[x:1] idle=5m0s setup=0 []\nb 0-4 x5 map[x:1] idle=5m0s setup=0 []"
	if got := outline(cluster); got != want {
		t.Errorf("got %s", got)
	}
}

// oversizedFiles returns files that each exceed one limit, keyed by a part of the expected error.
func oversizedFiles() map[string]string {
	bomb := "a0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for i := range 30 {
		bomb += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*a%d,", i), 9))
	}
	types := "cluster_name: c\nframework: none\navailable_node_types:\n"
	for i := range 257 {
		types += fmt.Sprintf("  t%d: {}\n", i)
	}
	repeatedText := "a: &a " + strings.Repeat("x", 500_000) + "\nb: [" + strings.Repeat("*a,", 1000) + "]"
	return map[string]string{
		"aliases expand past the limit":        bomb,
		"or 8 MiB":                             repeatedText,
		"limit of 100 levels":                  strings.Repeat("[", 102) + strings.Repeat("]", 102),
		"the limit of 100 levels":              strings.Repeat("[", 500_000),
		"more than the limit of 100 levels":    "a: &a [*a]",
		"past the limit of 200000 values":      "a: [" + strings.Repeat("1,", 200_000) + "]",
		"limit of 1 MiB":                       strings.Repeat("#", 1<<20+1),
		"257 node types are past the limit of": types,
	}
}

func TestAnOversizedFileIsRejectedWithItsLimitNamedAndInLittleMemory(t *testing.T) {
	for want, text := range oversizedFiles() {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := config.Parse("c.yaml", []byte(text), config.Options{})
		runtime.ReadMemStats(&after)
		usedMiB := (after.TotalAlloc - before.TotalAlloc) >> 20
		if err == nil || !strings.Contains(err.Error(), want) || usedMiB > 150 {
			t.Errorf("got %.200v in %d MiB, want %q", err, usedMiB, want)
		}
	}
}

func BenchmarkRefusals(b *testing.B) {
	for name, text := range oversizedFiles() {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				_, _ = config.Parse("c.yaml", []byte(text), config.Options{})
			}
		})
	}
}

func FuzzParse(f *testing.F) {
	for _, text := range sampleFiles(f) {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		cluster, err := config.Parse("c.yaml", text, config.Options{})
		if err != nil {
			return
		}
		if _, err := cluster.Converted(); err != nil {
			t.Errorf("a file that loads does not convert: %v", err)
		}
	})
}

func ExampleParse() {
	_, err := config.Parse("cluster.yaml", []byte("cluster_name: train\nmax_worker: 3\n"), config.Options{})
	fmt.Println(err)
	// Output: cluster.yaml:2:1: max_worker: unknown key; did you mean max_workers?
}

func TestConvertedManifestsKeepTheirOperatorsBehaviour(t *testing.T) {
	const rayCluster = `{kind: RayCluster, metadata: {name: k, uid: x, generation: 2}, status: {}, spec: {
  headGroupSpec: {serviceType: NodePort, rayStartParams: {port: "6380", dashboard-port: "9"},
    template: {spec: {containers: [{name: a}]}}},
  workerGroupSpecs: [{groupName: g,
    template: {spec: {initContainers: [{args: [nslookup $RAY_IP]}], containers: [{name: ml}, {name: worker}]}}}]}}`
	const daskPod = "spec: {containers: [{args: [/opt/dask-worker/bin/dask-worker, --nthreads, 1, --nprocs, auto]}]}"
	for text, wants := range map[string][]string{
		rayCluster: {
			"type: NodePort", "port: 6380", "port: 9\n", "--port=6380",
			"default-container: ml", "name: RAY_IP value: k-head-svc",
		},
		daskPod: {"/opt/dask-worker/bin/dask, worker,", "worker: node_config:"},
	} {
		got := strings.Join(strings.Fields(converted(t, "k.yaml", text)), " ")
		for _, want := range wants {
			if !strings.Contains(strings.NewReplacer(" - ", ", ").Replace(got), strings.TrimSpace(want)) {
				t.Errorf("%q is not in %s", want, got)
			}
		}
	}
}
