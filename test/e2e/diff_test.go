package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/podscale/podscale/autoscaler"
)

const headedCluster = `# A comment.
cluster_name: pair
framework: none
head_node_type: head
available_node_types:
  head:
    node_config: {image: "busybox:1.36", command: [sleep, "1000"]}
  worker:
    min_workers: 1
    max_workers: 2
    node_config: {image: "busybox:1.36", command: [sleep, "2000"]}
`

// diff returns a diff's JSON, and checks that the exit code agrees with it.
func (u *user) diff(args ...string) autoscaler.Diff {
	u.t.Helper()
	r := u.try(append([]string{"diff", "-o", "json"}, args...)...)
	if r.code > 1 {
		u.t.Fatalf("diff: exit %d\n%s", r.code, r.stderr)
	}
	diff := decode[autoscaler.Diff](u.t, r.stdout)
	equal(u.t, "whether the code says that it differs", r.code == 1, diff.Differs)
	return diff
}

func (u *user) sameAs(file string) {
	u.t.Helper()
	if r := u.try("diff", file); r.code != 0 || r.stdout != "" {
		u.t.Errorf("diff: exit %d\n%s%s", r.code, r.stdout, r.stderr)
	}
}

func fates(diff autoscaler.Diff) string {
	var fates []string
	for _, node := range diff.Nodes {
		fates = append(fates, fmt.Sprint(node.Type, " ", node.Action))
	}
	return strings.Join(fates, ", ")
}

func TestDiffNamesTheNodesThatUpWouldReplaceAndWritesNothing(t *testing.T) {
	u := onControlPlane(t)
	proxy := u.box.Proxy(t)
	watched := *u
	watched.kubeconfig = proxy.Kubeconfig
	file := u.file(headedCluster)
	contains(t, watched.try("diff", file).stdout, "+cluster_name: pair", "configmap/podscale-pair-record created")
	u.run("up", "--no-autoscale", file)
	u.run("nodes", "create", "pair", "--type=worker")
	watched.sameAs(file)

	edit := func(old, next string) string { return u.file(strings.Replace(headedCluster, old, next, 1)) }
	comment := watched.diff(edit("A comment", "Another"))
	contains(t, comment.File, "-# A comment.\n+# Another.\n")
	equal(t, "after a comment", fates(comment), "")
	equal(t, "after a worker's change", fates(watched.diff(edit("2000", "2001"))), "worker replaced")
	equal(t, "after a new name", fates(watched.diff(edit("  worker:", "  other:"))), "worker removed")
	newHead := edit("1000", "1001")
	equal(t, "after a head's change", fates(watched.diff(newHead)), "head kept")
	// Unlike Ray's and Dask's workers, plain pods outlive their head.
	equal(t, "with a restart", fates(watched.diff(newHead, "--restart-head")), "head replaced")

	u.run("up", "--no-autoscale", newHead)
	watched.sameAs(newHead)
	contains(t, watched.try("diff", newHead).stderr, "only --restart-head replaces it")
	equal(t, "a restart that is still due", watched.diff(newHead, "--restart-head").Differs, true)
	for _, write := range proxy.Requests(anyWrite) {
		contains(t, write, "selfsubjectaccessreviews")
	}
}

func TestDiffNamesChangedMountsAndObjects(t *testing.T) {
	u := onControlPlane(t)
	folder := t.TempDir()
	write := func(name, text string) { must(t, os.WriteFile(filepath.Join(folder, name), []byte(text), 0o600)) }
	for _, name := range []string{"edited", "gone", "same"} {
		write(name, "1")
	}
	mounted := headedCluster + "file_mounts: {/code: " + folder + "}\n"
	const manifest = "provider: {manifests: [{apiVersion: v1, kind: ConfigMap, metadata: {name: %s}, data: {a: %s}}]}"
	file := u.file(mounted + fmt.Sprintf(manifest, "extra", "b"))
	u.run("up", "--no-autoscale", file)
	u.sameAs(file)
	contains(t, u.try("get", "pair").stderr, "file mounts", folder)

	changed := u.file(mounted + fmt.Sprintf(manifest, "extra", "c"))
	contains(t, u.try("diff", changed).stdout, "configmap/extra changed")
	renamed := u.file(mounted + fmt.Sprintf(manifest, "other", "b"))
	contains(t, u.try("diff", renamed).stdout, "configmap/other created", "configmap/extra deleted")

	write("edited", "2")
	must(t, os.Remove(filepath.Join(folder, "gone")))
	must(t, os.Mkdir(filepath.Join(folder, "sub"), 0o700))
	write("sub/new", "1")
	diff := u.diff(file)
	equal(t, "the file's diff", diff.File, "")
	equal(t, "the mounts", fmt.Sprint(diff.Mounts),
		"[{/code/edited changed} {/code/gone deleted} {/code/sub/new created}]")
	equal(t, "the nodes", fates(diff), "head kept, worker replaced")
	u.run("up", "--no-autoscale", file)
	u.sameAs(file)
}

func TestDiffLeavesADetachedAutoscalerInPlace(t *testing.T) {
	u := onNode(t)
	file := u.poolWithMinimum(0)
	u.run("up", "-d", file)
	u.sameAs(file)
	u.run("up", "-d", "--autoscaler-image", autoscalerImage, file)
	u.sameAs(file)
	objects := u.diff(u.poolWithMinimum(1)).Objects
	equal(t, "the objects", fmt.Sprint(objects), "[{ConfigMap podscale-pool-record changed}]")
	u.downLeavesNothing("pool")
}

func TestDiffOfARenderedClusterIsEmptyForItsOwnFile(t *testing.T) {
	u := onNode(t)
	file := u.poolWithMinimum(1)
	rendered := u.run("render", "-d", "--autoscaler-image", autoscalerImage, file)
	u.box.Kubectl(t, rendered, "-n", u.namespace, "apply", "-f", "-")
	u.awaitPods(workers, 1)
	u.sameAs(file)
}

func TestEveryFailureOfDiffExitsAboveOne(t *testing.T) {
	u := onControlPlane(t)
	file := u.file(headedCluster)
	for _, args := range [][]string{
		{}, {"pair"}, {"absent.yaml"}, {file, "--nope"}, {u.file("max_worker: 1")}, {file, "--kubeconfig=/absent"},
	} {
		equal(t, fmt.Sprint("the code of diff ", args), u.try(append([]string{"diff"}, args...)...).code, 2)
	}
	u.checkEnds("diff FILE", silentFile)
	u.checkEnds("diff FILE", silentServer)

	unwritable, err := os.Open(file)
	must(t, err)
	defer unwritable.Close()
	command := u.command("diff", file)
	command.Stdout = unwritable
	_ = command.Run()
	equal(t, "the code if the output fails", command.ProcessState.ExitCode(), 2)
}

func TestGetPrintsAFileThatFindsTheSameCluster(t *testing.T) {
	u := onControlPlane(t)
	r := u.try("get", "pair")
	equal(t, "the code for a cluster that is not up", r.code, 1)
	contains(t, r.stderr, "there is no cluster pair")

	file := u.file(headedCluster)
	u.run("up", "--no-autoscale", file)
	equal(t, "the file as written", u.try("get", "pair"), result{stdout: headedCluster})
	u.run("scale", "pair", "worker=1")
	stored := decode[autoscaler.StoredFile](t, u.run("get", "pair", "-o", "json"))
	equal(t, "the limits", fmt.Sprint(stored.MaxWorkers), "map[worker:2]")

	u.run("up", "--no-autoscale", "--name=renamed", file)
	fetched := u.file(u.run("get", "renamed"))
	contains(t, u.run("validate", fetched), "cluster renamed ")
	equal(t, "the nodes that the fetched file replaces", fates(u.diff(fetched)), "")

	// A worker's pod takes the cluster's name from its file's.
	pod := filepath.Join(t.TempDir(), "frames.yaml")
	must(t, os.WriteFile(pod, []byte("{kind: Pod, spec: {containers: [{name: dask, image: dask}]}}"), 0o600))
	up := u.start("up", "--no-autoscale", pod) // Here no scheduler will ever answer.
	u.awaitPods("podscale.io/cluster=frames", 1)
	contains(t, u.run("validate", u.file(u.run("get", "frames"))), "cluster frames ")
	must(t, up.Process.Signal(os.Interrupt))
	up.awaitExit()
}
