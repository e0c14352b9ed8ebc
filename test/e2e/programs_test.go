package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/podscale/podscale/autoscaler"
	"github.com/podscale/podscale/internal/programs"
	"github.com/podscale/podscale/test/sandbox"
)

// otherBuild returns a folder with the programs of another version, as `go install` builds them with a C compiler.
func otherBuild(t *testing.T) string {
	folder := t.TempDir()
	stamp := "-X github.com/podscale/podscale/internal/version.stamped=newer"
	build := exec.Command("go", "build", "-ldflags", stamp, "-o", folder+"/", "./cmd/podscale")
	build.Dir = sandbox.Root()
	build.Env = append(os.Environ(), "CGO_ENABLED=1")
	out, err := build.CombinedOutput()
	must(t, unless(err == nil, "%v: %s", err, out))
	plugin, err := os.ReadFile(sandbox.Plugin(t))
	must(t, err)
	must(t, os.WriteFile(filepath.Join(folder, "podscale-provider-kubernetes"), plugin, 0o700))
	return folder
}

func TestANewerPodscaleUpgradesTheAutoscalerAndReplacesNoNode(t *testing.T) {
	u := onNode(t)
	file := u.file(sleepers("c", 1))
	u.run("up", "-d", file)
	nodes, old := u.pods(workers), u.storedPrograms()
	newer := u.withPrograms(otherBuild(t))

	t.Log("a plain up leaves the autoscaler as it is")
	newer.run("up", file)
	equal(t, "the programs", fmt.Sprint(u.storedPrograms()), fmt.Sprint(old))

	newer.run("up", "-d", file)
	pod := u.awaitPods(ofAutoscaler, 1)[0]
	equal(t, "its version", u.kubectl("exec", pod, "--", "/podscale/bin/podscale", "version"), "podscale newer")
	u.await("c", "it to lead", func(s autoscaler.Status) bool { return strings.Contains(s.Leader, pod) })
	equal(t, "the nodes", fmt.Sprint(u.pods(workers)), fmt.Sprint(nodes))
	equal(t, "the old programs are there", slices.Contains(u.storedPrograms(), old[0]), false)

	t.Log("an image wins, and is remembered")
	image := func() string { return u.kubectl("get", "deployments", "-o", "jsonpath={..containers[0].image}") }
	u.run("up", "-d", file, "--autoscaler-image", autoscalerImage)
	u.run("up", "-d", file)
	equal(t, "the image", image(), autoscalerImage)
	equal(t, "stored programs", len(u.storedPrograms()), 0)
	u.downLeavesNothing("c")
}

func TestProgramsAreStoredForTheArchitecturesThatMayBeNeeded(t *testing.T) {
	admin := onControlPlane(t)
	other := map[string]string{"amd64": "arm64", "arm64": "amd64"}[runtime.GOARCH]
	release := t.TempDir()
	for _, name := range []string{"podscale", "podscale-provider-kubernetes"} {
		must(t, os.WriteFile(filepath.Join(release, name), []byte(read(t, filepath.Join(admin.bin, name))), 0o700))
	}
	must(t, os.WriteFile(filepath.Join(release, programs.ArchiveName("kubernetes", other)), []byte("never run"), 0o600))
	admin = admin.withPrograms(release)
	stored := func(u *user, file string) string {
		planned := u.run("up", "-d", "--dry-run", file)
		found := regexp.MustCompile(`programs-(a\w+64)-`).FindAllStringSubmatch(planned, -1)
		var architectures []string
		for _, match := range found {
			architectures = append(architectures, match[1])
		}
		return strings.Join(architectures, " ")
	}
	file := admin.file(sleepers("c", 0))
	selecting := admin.file(sleepers("c", 0) + "        nodeSelector: {kubernetes.io/arch: " + other + "}\n")
	equal(t, "for a user who can see the machines", stored(admin, file), runtime.GOARCH)
	equal(t, "for one who cannot", stored(admin.withDetachedRole(file), file), "amd64 arm64")
	equal(t, "for a head that selects one", stored(admin, selecting), other)
}

func TestProgramsThatSomeoneHasReplacedDoNotRun(t *testing.T) {
	u := onNode(t)
	file := u.file(sleepers("c", 0))
	tried := strings.Fields(u.run("up", "-d", "--dry-run", file))
	parts := tried[slices.IndexFunc(tried, func(word string) bool { return strings.HasSuffix(word, "-*") })]
	first := strings.TrimPrefix(strings.Replace(parts, "*", "0", 1), "configmap/")
	u.kubectl("create", "configmap", first, "--from-literal=part=something else")
	r := u.try("up", "-d", file)
	equal(t, "the exit code", r.code, 1)
	contains(t, r.stderr, "the stored programs do not have their digest")
}

func TestANamespaceThatRefusesTheProgramsNamesTheWayOut(t *testing.T) {
	for name, restrict := range map[string]func(*user){
		"a quota": func(u *user) { u.box.Quota(u.t, u.namespace, "count/configmaps=6") },
		"a policy": func(u *user) {
			u.box.Kubectl(u.t, fmt.Sprintf(noBinaryData, u.namespace), "apply", "-f", "-")
			sandbox.Eventually(u.t, func() error {
				_, err := u.box.TryKubectl(
					"{apiVersion: v1, kind: ConfigMap, metadata: {name: x}, binaryData: {a: YQ==}}",
					"create", "-n", u.namespace, "--dry-run=server", "-f", "-")
				return unless(err != nil, "the policy is not enforced yet")
			})
		},
	} {
		t.Run(name, func(t *testing.T) {
			u := onControlPlane(t)
			restrict(u)
			r := u.try("up", "-d", u.file(sleepers("c", 0)))
			equal(t, "it has failed", r.code != 0, true)
			contains(t, r.stderr, "cannot store its programs", "autoscaler_image")
			equal(t, "parts left behind", len(u.storedPrograms()), 0)
		})
	}
}

const noBinaryData = `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: %[1]s}
spec:
  matchConstraints:
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %[1]s}}
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [configmaps]}]
  validations: [{expression: "!has(object.binaryData)", message: no binary data here}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: %[1]s}
spec: {policyName: %[1]s, validationActions: [Deny]}
`
