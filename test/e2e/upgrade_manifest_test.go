package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podscale/podscale/autoscaler"
	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/test/sandbox"
)

// smallRayCluster has three pods, and room for a fourth. It takes further keys of the spec.
const smallRayCluster = `
apiVersion: ray.io/v1
kind: RayCluster
metadata: {name: old}
spec:
  %s
  headGroupSpec: {template: {spec: {containers: [{name: ray, image: ray}]}}}
  workerGroupSpecs:
    - {groupName: cpu, replicas: 2, maxReplicas: 3, template: {spec: {containers: [{name: ray, image: ray}]}}}
`

const smallDaskCluster = `
apiVersion: kubernetes.dask.org/v1
kind: DaskCluster
metadata: {name: old}
spec:
  scheduler: {spec: {containers: [{name: scheduler, image: dask, args: [dask-scheduler]}]}}
  worker: {replicas: 2, spec: {containers: [{name: worker, image: dask, args: [dask-worker]}]}}
`

const policyByKubeRaysLabels = `---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: inside}
spec:
  podSelector: {matchLabels: {ray.io/cluster: old}}
  ingress: [{from: [{podSelector: {matchLabels: {ray.io/cluster: old}}}]}]
`

// startWithTheRelease has the last release start three pods from a manifest, and returns the file.
func (u *user) startWithTheRelease(manifest string) string {
	file := u.file(manifest)
	u.withPrograms(sandbox.ReleasePrograms(u.t)).startWithoutRay(file, "old")
	u.kubectl("wait", "--for=condition=Ready", "pods", "--all", "--timeout=2m")
	return file
}

func TestAClusterThatTheReleaseLeftOpenIsHaltedUntilUpProtectsIt(t *testing.T) {
	for name, options := range map[string]string{"podscale's token": "{}", "the user's": "{secretName: mine}"} {
		t.Run(name, func(t *testing.T) {
			u := onControlPlane(t)
			file := u.startWithTheRelease(fmt.Sprintf(smallRayCluster, "authOptions: "+options))
			before := u.nodeUIDs()
			saysWhy := func(s autoscaler.Status) bool {
				return len(s.Reasons) == 1 && s.Reasons[0].Code == "unprotected" && s.Type("cpu").Wanted > 0
			}
			u.await("old", "the reason, with no autoscaler", saysWhy)
			scaled := u.try("scale", "old", "cpu=3", "--timeout=1m")
			equal(t, "the exit code of scale", scaled.code, 1)
			contains(t, scaled.stderr, "authOptions", "up --restart-head")
			u.start("autoscale", "--name", "old", "--metrics-address=0")
			u.await("old", "the reason", func(s autoscaler.Status) bool { return s.Autoscaling && saysWhy(s) })
			equal(t, "the nodes", u.nodeUIDs(), before)

			u.start("up", file, "--restart-head", "--no-autoscale")
			u.awaitPods("podscale-protection", 1)
			u.await("old", "an end to the halt", func(s autoscaler.Status) bool { return !saysWhy(s) })
		})
	}
}

func TestNoHeadIsLaunchedThatNeedsATokenWhichTheReleaseNeverMade(t *testing.T) {
	u := onControlPlane(t)
	u.startWithTheRelease(fmt.Sprintf(smallRayCluster, "authOptions: {}"))
	u.kubectl("delete", "pods", "-l", ofType("headgroup"))
	contains(t, u.try("scale", "old", "cpu=3", "--timeout=1m").stderr, "authOptions", "run `podscale up`")
	equal(t, "the heads", len(u.pods(ofType("headgroup"))), 0)
}

func TestTheReleasesPodsGetTheOperatorsLabelsAndStay(t *testing.T) {
	rayCluster := fmt.Sprintf(smallRayCluster, "") + policyByKubeRaysLabels
	for name, c := range map[string]struct {
		manifest, selector string
		pods               int
		scale              bool
	}{
		"up":         {manifest: rayCluster, selector: "ray.io/cluster=old,ray.io/group", pods: 3},
		"scale":      {manifest: rayCluster, selector: "ray.io/cluster=old,ray.io/group", pods: 4, scale: true},
		"up of Dask": {manifest: smallDaskCluster, selector: "dask.org/workergroup-name=old-default", pods: 2},
	} {
		t.Run(name, func(t *testing.T) {
			u := onControlPlane(t)
			file := u.startWithTheRelease(c.manifest)
			before := strings.Fields(u.nodeUIDs())
			if c.scale {
				u.start("scale", "old", "cpu=3")
			} else {
				u.start("up", file, "--no-autoscale")
			}
			u.awaitPods(c.selector, c.pods)
			contains(t, u.nodeUIDs(), before...)
		})
	}
}

func TestAManifestRunsWithTheLastReleasesPlugin(t *testing.T) {
	for selector, manifest := range map[string]string{
		"ray.io/group=cpu":                      fmt.Sprintf(smallRayCluster, ""),
		"dask.org/workergroup-name=old-default": smallDaskCluster,
	} {
		t.Run(selector, func(t *testing.T) {
			u := onControlPlane(t)
			file := u.startWithTheRelease(manifest)
			before := u.nodeUIDs()
			mixed := u.withPrograms(mixPrograms(t, u.bin, sandbox.ReleasePrograms(t)))
			mixed.start("up", file, "--metrics-address=0").await("upgrade the plugin")
			status := mixed.await("old", "an autoscaler", func(s autoscaler.Status) bool { return s.Autoscaling })
			equal(t, "a reason names the key", strings.Contains(fmt.Sprint(status.Reasons), "replace_nodes"), false)
			equal(t, "the nodes", u.nodeUIDs(), before)
			u.kubectl("delete", "pods", "-l", workers)
			u.awaitPods(selector, 2)
			mixed.downLeavesNothing(file)
		})
	}
}

func TestTheLastReleasesPluginTakesOverARayClusterOfTodays(t *testing.T) {
	u := onControlPlane(t)
	file := u.file(fmt.Sprintf(smallRayCluster, ""))
	u.startWithoutRay(file, "old")
	before := u.nodeUIDs()
	mixed := u.withPrograms(mixPrograms(t, u.bin, sandbox.ReleasePrograms(t)))
	mixed.start("up", file, "--metrics-address=0").await("service/old-head-svc")
	mixed.await("old", "an autoscaler", func(s autoscaler.Status) bool { return s.Autoscaling })
	equal(t, "the nodes", u.nodeUIDs(), before)
}

func TestTheLastReleasesAutoscalerReadsAManifestThatUpStoredUnlessItWouldIgnoreAProtection(t *testing.T) {
	u := onControlPlane(t)
	plain := fmt.Sprintf(smallRayCluster, "")
	u.startWithoutRay(u.file(plain), "old")
	u.withPrograms(sandbox.ReleasePrograms(t)).start("autoscale", "--name", "old", "--metrics-address=0")
	u.await("old", "an autoscaler", func(s autoscaler.Status) bool { return s.Autoscaling })
	u.kubectl("delete", "pods", "-l", workers)
	u.awaitPods(workers, 2)

	for protection, manifest := range map[string]string{
		"authOptions":   fmt.Sprintf(smallRayCluster, "authOptions: {}"),
		"NetworkPolicy": plain + policyByKubeRaysLabels,
	} {
		sandbox.Eventually(t, func() error { // The autoscaler may have yet to store its first status.
			refused := u.try("up", u.file(manifest), "--restart-head", "--dry-run")
			told := refused.code == 2 && strings.Contains(refused.stderr, "ignores the file's "+protection)
			return unless(told, "got %+v", refused)
		})
	}
}

const excludedMount = `
cluster_name: c
framework: none
file_mounts: {%q: %q}
rsync_exclude: ["*.pem"]
available_node_types: {w: {node_config: {image: busybox, command: ["true"]}}}
`

func TestNodesOfEitherReleaseStartFromAnArchiveThatLeavesAMountOut(t *testing.T) {
	u := onControlPlane(t)
	folder := t.TempDir()
	source, target := filepath.Join(folder, "id.pem"), filepath.Join(folder, "placed")
	must(t, os.WriteFile(source, []byte("secret"), 0o600))
	u.run("up", u.file(fmt.Sprintf(excludedMount, target, source)), "--no-autoscale")

	// The control plane runs no container, so this runs the command of the worker that a podscale launches.
	startWorker := func(launcher *user) {
		launcher.run("scale", "c", "w=1", "--wait")
		pod := u.box.LivePods(t, u.namespace, workers)[0]
		launcher.run("scale", "c", "w=0", "--wait")
		secrets, err := u.box.Client.CoreV1().Secrets(u.namespace).List(t.Context(), metav1.ListOptions{})
		must(t, err)
		files := t.TempDir()
		for _, part := range secrets.Items[0].Data {
			must(t, os.WriteFile(filepath.Join(files, "0"), part, 0o600))
		}
		if output, err := commandOf(pod, files).CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, output)
		}
	}
	startWorker(u)
	_, err := os.Stat(target)
	equal(t, "today's node has nothing there", os.IsNotExist(err), true)
	startWorker(u.withPrograms(sandbox.ReleasePrograms(t)))
	equal(t, "what the release's node has", read(t, target), "")
}

// commandOf returns a pod's command as the kubelet would run it, with the archive of the mounts in another folder.
func commandOf(pod corev1.Pod, files string) *exec.Cmd {
	var words []string
	for _, word := range pod.Spec.Containers[0].Command {
		words = append(words, strings.NewReplacer("$$", "$", provider.FilesDir, files).Replace(word))
	}
	return exec.Command(words[0], words[1:]...)
}

func TestOnlyADaskClusterIsKeptOutOfIstiosMesh(t *testing.T) {
	u := offline(t)
	const pod = "{containers: [{name: worker, image: dask, args: [dask-worker]}]}"
	for text, want := range map[string]int{
		smallDaskCluster:                                         2,
		"{kind: Pod, spec: " + pod + "}":                         0,
		fmt.Sprintf(upgradedCluster, "dask", "dask", u.file("")): 0,
	} {
		equal(t, text, strings.Count(u.run("render", u.file(text)), `sidecar.istio.io/inject: "false"`), want)
	}
}
