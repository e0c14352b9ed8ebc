package spec

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/podscale/podscale/autoscaler/internal/framework"
	"github.com/podscale/podscale/autoscaler/internal/framework/dask"
	"github.com/podscale/podscale/autoscaler/internal/framework/ray"
	"github.com/podscale/podscale/autoscaler/internal/record"
	"github.com/podscale/podscale/config"
	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes"
)

var frameworks = map[config.Framework]framework.Framework{config.Ray: ray.Framework{}, config.Dask: dask.Framework{}}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func readJSON[T any](t *testing.T, name string) (value T) {
	text, err := os.ReadFile(filepath.Join("testdata", name))
	must(t, err)
	must(t, json.Unmarshal(text, &value))
	return value
}

// writeProject writes the folder that the sample files mount, with modes that do not depend on the umask.
func writeProject(t *testing.T) (parent string) {
	parent = t.TempDir()
	for _, folder := range []string{"project", "project/.git"} {
		must(t, os.Mkdir(filepath.Join(parent, folder), 0o755))
		must(t, os.Chmod(filepath.Join(parent, folder), 0o755))
	}
	files := map[string]string{"main.py": "print('hello')\n", "run.log": "left out\n", ".git/HEAD": "left out\n"}
	for name, content := range files {
		must(t, os.WriteFile(filepath.Join(parent, "project", name), []byte(content), 0o644))
		must(t, os.Chmod(filepath.Join(parent, "project", name), 0o644))
	}
	return parent
}

// withArchive is a provider that has stored one archive.
type withArchive struct {
	provider.Provider
	archive []byte
}

func (w withArchive) ReadArchive(context.Context, provider.Files) ([]byte, error) {
	return w.archive, nil
}

// loadSamples loads each file in testdata/files with the real Kubernetes provider, which works offline for this.
// As in an upgrade, the release's archive of the mounted files is stored already.
func loadSamples(t *testing.T, frameworks map[config.Framework]framework.Framework) map[string]*Cluster {
	folder := writeProject(t)
	names, err := filepath.Glob("testdata/files/*.yaml")
	must(t, err)
	released, err := os.ReadFile("testdata/released-mounts.tar.gz")
	must(t, err)
	clusters := map[string]*Cluster{}
	for _, name := range names {
		text, err := os.ReadFile(name)
		must(t, err)
		file, err := config.Parse(filepath.Join(folder, filepath.Base(name)), text, config.Options{Stored: true})
		must(t, err)
		p, err := kubernetes.Open(t.Context(), provider.Config{Cluster: file.Name, Namespace: "team"})
		must(t, err)
		loader := Loader{Name: file.Name, Provider: withArchive{p, released}, Frameworks: frameworks}
		cluster, err := loader.FromFile(t.Context(), file)
		must(t, err)
		cluster, err = loader.KeepStoredArchive(t.Context(), file, cluster, identify(released))
		must(t, err)
		must(t, p.Close())
		clusters[filepath.Base(name)] = cluster
	}
	return clusters
}

// checkRevisions compares with testdata/revisions.json. A release computed those, and running pods carry them.
// Never change one: that would replace the workers of every user who upgrades.
func checkRevisions(t *testing.T, clusters map[string]*Cluster) {
	got := map[string]map[string]string{}
	for name, cluster := range clusters {
		got[name] = map[string]string{}
		for _, nodeType := range cluster.Types {
			got[name][nodeType.Name] = nodeType.Revision
		}
	}
	if diff := cmp.Diff(readJSON[map[string]map[string]string](t, "revisions.json"), got); diff != "" {
		t.Errorf("an upgrade would replace running nodes (-released +today):\n%s", diff)
	}
}

func TestRevisionsAreAsReleased(t *testing.T) { checkRevisions(t, loadSamples(t, frameworks)) }

// laterFramework starts nodes in another way, as a later podscale may.
type laterFramework struct{ framework.Framework }

func (laterFramework) Start(*config.Cluster, config.NodeType, provider.Shape) framework.Start {
	return framework.Start{Process: provider.Process{Command: []string{"new"}, Env: map[string]string{"NEW": "1"}}}
}

func TestRevisionsDoNotDependOnHowPodscaleStartsNodes(t *testing.T) {
	later := map[config.Framework]framework.Framework{config.Ray: laterFramework{}, config.Dask: laterFramework{}}
	checkRevisions(t, loadSamples(t, later))
}

func TestOnlyAFileThatNamesAnObjectIsManagedByAnOperator(t *testing.T) {
	for name, cluster := range loadSamples(t, frameworks) {
		want := name == "raycluster.yaml"
		if cluster.Mode.OperatorManaged() != want || (cluster.Mode.CheckRestartHead() != nil) != want {
			t.Errorf("%s has the mode %T", name, cluster.Mode)
		}
	}
}

func TestAPinNeverExceedsTheFilesMaximum(t *testing.T) {
	nodeType := config.NodeType{Name: "w", MinWorkers: 1, MaxWorkers: 5}
	for name, test := range map[string]struct {
		pins map[string]record.Pin
		want record.Pin
	}{
		"no pin":     {nil, record.Pin{Min: 1, Max: 5}},
		"a pin":      {map[string]record.Pin{"w": {Max: 2, Force: true}}, record.Pin{Max: 2, Force: true}},
		"an old pin": {map[string]record.Pin{"w": {Min: 8, Max: 8, Force: true}}, record.Pin{Min: 5, Max: 5}},
	} {
		if got := Bounds(nodeType, test.pins); got != test.want {
			t.Errorf("%s: got %+v, want %+v", name, got, test.want)
		}
	}
}
