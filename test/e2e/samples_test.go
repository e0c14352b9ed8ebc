package e2e

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/podscale/podscale/autoscaler"
	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/test/sandbox"
)

// The tests in this file compare podscale with the samples of released output in testdata/released.
var update = flag.Bool("update", false, "write the help text anew, and each sample that does not exist yet")

const (
	keptName    = "Kept Sample"
	storedKinds = "configmaps,leases,pods,services,deployments,persistentvolumeclaims"
)

// inKeptNamespace always uses the same namespace, because a node's revision depends on it.
// So the tests that call it cannot run in parallel.
func inKeptNamespace(t *testing.T) *user {
	u := newUser(t, sandbox.ControlPlane(t))
	u.namespace = "kept"
	const objects = `{apiVersion: v1, kind: List, items: [
		{apiVersion: v1, kind: Namespace, metadata: {name: kept}},
		{apiVersion: v1, kind: ServiceAccount, metadata: {name: default, namespace: kept}}]}`
	u.box.Kubectl(t, objects, "apply", "--server-side", "-f", "-")
	t.Cleanup(func() { u.try("down", keptName, "--yes", "--volumes") })
	return u
}

// machineSpecific matches the host names and paths that would tie a sample to the machine that made it.
var machineSpecific = regexp.MustCompile(`(autoscaler|call)/[^/"]+/|("file": ")[^"]*/`)

func released(name string) string { return filepath.Join("testdata", "released", name) }

// sample returns a sample's content. With -update it first writes a missing sample, but it never changes one.
func sample(t *testing.T, name, today string) string {
	if _, err := os.Stat(released(name)); *update && err != nil {
		today = machineSpecific.ReplaceAllString(today, "$1$2/somewhere/")
		must(t, os.WriteFile(released(name), []byte(today+"\n"), 0o644))
	}
	return read(t, released(name))
}

func TestTheHelpIsAsReleasedAndHasExamples(t *testing.T) {
	u := &user{t: t, namespace: "x", bin: sandbox.Build(t, "./cmd/...")}
	var all strings.Builder
	var visit func(path ...string)
	visit = func(path ...string) {
		help := u.run(append(path, "--help")...)
		contains(t, help, "\nExamples:\n")
		own, _, _ := strings.Cut(help, "\nGlobal Flags:")
		if len(path) > 0 && path[0] == "completion" {
			return // cobra writes this command's help
		}
		fmt.Fprintf(&all, "$ podscale %s\n%s\n", strings.Join(append(path, "--help"), " "), own)
		_, usage, _ := strings.Cut(own, "Usage:")
		_, listed, _ := strings.Cut(usage, "Examples:")
		for _, child := range regexp.MustCompile(`(?m)^  ([a-z]+) +[A-Z]`).FindAllStringSubmatch(listed, -1) {
			visit(append(slices.Clone(path), child[1])...)
		}
	}
	visit()
	if *update {
		must(t, os.WriteFile(released("help.txt"), []byte(all.String()), 0o644))
	}
	if kept := read(t, released("help.txt")); kept != all.String() {
		t.Error("the help has changed. Run this test with -update, " +
			"and see in the diff that no command or flag has gone.")
	}
}

// keepsSampleShape checks that some JSON still has each field of its sample.
func keepsSampleShape(t *testing.T, name, today string) {
	t.Helper()
	keepsShape(t, name, sample(t, name, today), today)
}

// keepsLabels checks that each label and annotation of a sample is still written.
func keepsLabels(t *testing.T, name, today string) {
	for _, key := range regexp.MustCompile(`(?m)^ +\S*podscale\.io/\S+:`).FindAllString(sample(t, name, today), -1) {
		if !strings.Contains(today, key) {
			t.Errorf("%s is no longer written", strings.Trim(key, " :"))
		}
	}
}

// stored returns the cluster's objects as YAML, without the fields that the API server assigns.
func (u *user) stored() string {
	objects := u.kubectl("get", storedKinds, "-l", provider.TagCluster, "-o", "json")
	list := decode[struct{ Items []map[string]any }](u.t, objects)
	var items []any
	for _, object := range list.Items {
		meta := object["metadata"].(map[string]any)
		object["metadata"] = map[string]any{
			"name":        meta["name"],
			"labels":      meta["labels"],
			"annotations": meta["annotations"],
		}
		if spec, ok := object["spec"].(map[string]any); ok && spec["clusterIP"] != "None" {
			maps.DeleteFunc(spec, func(key string, _ any) bool { return strings.HasPrefix(key, "clusterIP") })
		}
		delete(object, "status")
		if meta["generateName"] == nil {
			items = append(items, object)
		}
	}
	text, err := yaml.Marshal(map[string]any{"apiVersion": "v1", "kind": "List", "items": items})
	must(u.t, err)
	return string(text)
}

func TestJSONOutputAndLabelsKeepAllThatWasReleased(t *testing.T) {
	u := inKeptNamespace(t)
	output := func(name string, args ...string) {
		t.Helper()
		keepsSampleShape(t, name+".json", u.run(append(args, "-o", "json")...))
	}
	file := released("cluster.yaml")
	output("validate", "validate", u.file("cluster_name: old\ninitial_workers: 1\nprovider: {type: kubernetes}\n"))
	output("version", "version")
	output("doctor", "doctor", file)
	output("up", "up", file, "--no-autoscale")
	u.run("scale", keptName, "cpu=2", "slice=1", "stuck=1")
	u.run("nodes", "tag", keptName, u.pods(ofType("cpu"))[0], "note=a b/c:d")
	autoscale := u.start("autoscale", keptName, "--metrics-address=off")
	u.await(keptName, "its workers", func(s autoscaler.Status) bool {
		return s.Autoscaling && s.Type("slice").Running == 1
	})
	u.kubectl("delete", "pod", u.pods(ofType("slice"))[0])
	u.run("request", keptName, "--bundle", "GPU=1")
	u.await(keptName, "a loss and reasons", func(s autoscaler.Status) bool {
		return len(s.Losses) > 0 && len(s.Demand) > 0 && s.Type("slice").Running == 1 && s.Settled &&
			strings.Contains(fmt.Sprint(s.Reasons), "selector")
	})
	output("status", "status", keptName)
	output("list", "list")
	output("nodes", "nodes", "list", keptName)
	autoscale.interrupt()

	record := u.kubectl("get", "configmaps", "-l", "podscale.io/component=record", "-o", "jsonpath={..data.record}")
	keepsSampleShape(t, "record.json", record)
	keepsLabels(t, "format-1.yaml", u.stored())
	output("down", "down", keptName, "--yes")
}

// The samples named format-N.yaml are whole clusters, as a release stored them.
func TestWhatAReleaseStoredStillOpensWhole(t *testing.T) {
	files, _ := filepath.Glob(released("format-*.yaml"))
	must(t, unless(len(files) > 0, "there is no sample"))
	for _, file := range files {
		u := inKeptNamespace(t)
		u.kubectl("create", "-f", file)
		nodes := u.pods(provider.TagRole)
		status := u.await(keptName, "its workers", func(s autoscaler.Status) bool {
			return s.Type("cpu").Running == 2 && s.Type("slice").Running == 1
		})
		if !status.Type("cpu").Pinned || len(status.Demand) != 1 || len(status.Losses) == 0 ||
			len(status.Companions) != 1 {
			got, _ := json.Marshal(status)
			t.Errorf("%s: the pins, the request, the losses or the companions are gone: %s", file, got)
		}
		tagged := u.run("nodes", "list", keptName, "--tag", "note=a b/c:d", "-o", "json")
		equal(t, "tagged nodes", len(decode[[]provider.Node](t, tagged)), 1)
		again := u.run("up", released("cluster.yaml"), "--no-autoscale")
		if strings.Contains(again, " created") || strings.Contains(again, " deleted") {
			t.Errorf("%s: up did not find its objects:\n%s", file, again)
		}
		equal(t, "the nodes after up", fmt.Sprint(u.pods(provider.TagRole)), fmt.Sprint(nodes))
		u.run("scale", keptName, "cpu=0", "--wait")
		u.run("down", keptName, "--yes", "--volumes")
		equal(t, "what is left", fmt.Sprint(u.box.Owned(t, u.namespace)), "[]")
	}
}
