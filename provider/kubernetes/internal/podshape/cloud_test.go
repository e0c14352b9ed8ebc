package podshape

import (
	"fmt"
	"strings"
	"testing"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/settings"
)

const sharedDisk = "volumes: {data: {size: 1Gi, storage_class: files, mount_path: /shared}}\n"

func patchOf(keys, patch string) string { return "patches: [{" + keys + "patch: " + patch + "}]\n" }

func podWith(spec string) string { return "{spec: {" + spec + ", containers: [{image: x}]}}" }

func TestAPodThatWritesToPodscalesClaimsGetsAGroup(t *testing.T) {
	const (
		noGroup = "{spec: {securityContext: {fsGroup: null}}}"
		ours    = "100 OnRootMismatch"
		theirs  = "volumes: [{name: v, persistentVolumeClaim: {claimName: theirs, readOnly: %v}}]"
	)
	for name, c := range map[string]struct{ block, config, want string }{
		"no volume":       {"", "image: x", ""},
		"a shared volume": {sharedDisk, "image: x", ours},
		"a node's claim":  {"", "{pod: {image: x}, volume_claims: [{metadata: {name: scratch}}]}", ours},
		"another id":      {sharedDisk, podWith("securityContext: {runAsUser: 5}"), ours},
		"its own group":   {sharedDisk, podWith("securityContext: {fsGroup: 7}"), "7"},
		"read-only":       {strings.Replace(sharedDisk, "size", "read_only: true, size", 1), "image: x", ""},
		"a given claim":   {"volumes: {data: {claim: theirs, mount_path: /data}}", "image: x", ""},

		"writing to another's claim too": {sharedDisk, podWith(fmt.Sprintf(theirs, false)), ""},
		"reading another's claim too":    {sharedDisk, podWith(fmt.Sprintf(theirs, true)), ours},

		"a patch removes it":         {sharedDisk + patchOf("", noGroup), "image: x", ""},
		"a gentle patch removes it":  {sharedDisk + patchOf("replace_nodes: false, ", noGroup), "image: x", ""},
		"a patch removes all":        {sharedDisk + patchOf("", "{spec: {securityContext: null}}"), "image: x", ""},
		"a patch of the head's only": {sharedDisk + patchOf("role: head, ", noGroup), "image: x", ours},
	} {
		pod := build(t, c.block, provider.Template{Type: "cpu", Config: []byte(c.config)}).Pod
		got := lookUp(t, pod, "{.spec.securityContext.fsGroup} {.spec.securityContext.fsGroupChangePolicy}")
		if strings.TrimSpace(got) != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func onlyCompanion(t *testing.T, block string) *Companion {
	t.Helper()
	shaper, problems := NewShaper("train", "ml", []byte(block))
	if err := settings.Err(problems); err != nil {
		t.Fatal(err)
	}
	return shaper.Companions[0]
}

func TestRedisGetsTheGroupOfItsImage(t *testing.T) {
	const redis = "preset: redis, volume: {size: 1Gi}"
	withGroup := func(id string) string { return patchOf("", "{spec: {securityContext: {fsGroup: "+id+"}}}") }
	for _, c := range []struct{ companion, patches, want string }{
		{redis, "", "999"},
		{redis + ", image: 'redis:8-alpine'", "", "1000"},
		{redis + ", pod: " + podWith("securityContext: {fsGroup: 7}"), "", "7"},
		{redis, withGroup("7"), "999"},
		{redis, withGroup("null"), ""},
		{redis + ", mounts: [data]", "", ""},
		{"preset: redis", "", ""},
		{"preset: redis, volume: {claim: theirs}", "", ""},
		{"preset: tensorboard, logs: data", "", ""},
		{"image: x, mounts: [data]", "", "100"},
		{"image: x, mounts: [data]", withGroup("7"), "7"},
	} {
		pod := onlyCompanion(t, sharedDisk+c.patches+"companions: {it: {"+c.companion+"}}").FinalPod()
		if got := lookUp(t, pod, "{.spec.securityContext.fsGroup}"); got != c.want {
			t.Errorf("%s with %q: got %q, want %q", c.companion, c.patches, got, c.want)
		}
	}
}

func TestAPodOnGKESpotDoesNotAskForAnExtendedRunTime(t *testing.T) {
	const (
		selector = "nodeSelector: {cloud.google.com/gke-spot: 'true'}"
		asked    = "metadata: {annotations: {" + safeToEvict + ": 'false'}}"
	)
	term := func(test string) string {
		return "{matchExpressions: [{key: " + gkeSpot + ", operator: " + test + "}]}"
	}
	required := func(test string) string {
		return podWith("affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: " +
			"{nodeSelectorTerms: [" + term(test) + "]}}}")
	}
	preferred := podWith("affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: " +
		"[{weight: 1, preference: " + term("In, values: ['true']") + "}]}}")
	for _, c := range []struct{ block, config, want string }{
		{"", "image: x", "false"},
		{"", podWith(selector), ""},
		{"", "{image: x, node_selector: {cloud.google.com/gke-provisioning: spot}}", ""},
		{"", "{image: x, node_selector: {cloud.google.com/gke-spot: 'false'}}", "false"},
		{"", required("In, values: ['true']"), ""},
		{"", required("Exists"), ""},
		{"", required("NotIn, values: ['true']"), "false"},
		{"", required("DoesNotExist"), "false"},
		{"", preferred, ""},
		{patchOf("", "{spec: {"+selector+"}}"), "image: x", ""},
		{patchOf("replace_nodes: false, ", "{spec: {"+selector+"}}"), "image: x", ""},
		{"", "{" + asked + ", " + podWith(selector)[1:], "false"},
		{patchOf("", "{"+asked+"}"), podWith(selector), "false"},
	} {
		pod := build(t, c.block, provider.Template{Type: "cpu", Config: []byte(c.config)}).Pod
		if got := pod.Annotations[safeToEvict]; got != c.want || pod.Annotations["karpenter.sh/do-not-disrupt"] == "" {
			t.Errorf("%s with %q: got %v, want %q", c.config, c.block, pod.Annotations, c.want)
		}
	}
	job := onlyCompanion(t, "companions: {it: {kind: Job, pod: "+podWith(selector)+"}}").FinalPod()
	if job.Annotations[safeToEvict] != "" {
		t.Errorf("a Job has %v", job.Annotations)
	}
}

func TestSharingAVolumeOfTheDefaultClassGetsAWarning(t *testing.T) {
	const claim = "metadata: {name: c}, spec: {accessModes: [ReadWriteMany]"
	const manifest = "manifests: [{apiVersion: v1, kind: PersistentVolumeClaim, " + claim
	for _, c := range []struct{ block, claims, want string }{
		{"volumes: {v: {size: 1Gi}}", "", "volumes.v"},
		{"volumes: {v: {size: 1Gi, access_modes: [ReadWriteMany]}}", "", "volumes.v"},
		{"volumes: {v: {size: 1Gi, access_modes: [ReadWriteOnce]}}", "", ""},
		{"volumes: {v: {size: 1Gi, storage_class: efs}}", "", ""},
		{"volumes: {v: {nfs: {server: s, path: /}}}", "", ""},
		{"companions: {r: {preset: redis, volume: {size: 1Gi}}}", "", ""},
		{manifest + "}}]", "", "manifests.0"},
		{manifest + ", storageClassName: efs}}]", "", ""},
		{"", "{" + claim + "}}", "volume_claims.0"},
	} {
		shaper, problems := NewShaper("train", "ml", []byte(c.block))
		config := "{pod: {image: x}, volume_claims: [" + c.claims + "]}"
		_, more := shaper.Blueprint(provider.Template{Config: []byte(config)})
		var got string
		for _, problem := range append(problems, more...) {
			got += strings.Join(problem.Path, ".")
			if !problem.Warning || !strings.Contains(problem.Message, "ReadWriteMany") {
				t.Errorf("%s: %+v", c.block, problem)
			}
		}
		if got != c.want {
			t.Errorf("%s%s: warned at %q, want %q", c.block, c.claims, got, c.want)
		}
	}
}

func TestAPodsOwnSizeFillsInForItsContainers(t *testing.T) {
	for _, c := range []struct{ pod, container, want, hashed string }{
		{"limits: {cpu: 16, memory: 64}", "", "map[CPU:16 memory:64]", "map[]"},
		{"requests: {cpu: 2, memory: 64}, limits: {cpu: 4}", "", "map[CPU:4 memory:64]", "map[]"},
		{"limits: {cpu: 16, memory: 64}", "limits: {cpu: 3}", "map[CPU:3 memory:64]", "map[CPU:3]"},
		{"limits: {cpu: 16}", "limits: {nvidia.com/gpu: 1}", "map[CPU:16 GPU:1]", "map[GPU:1]"},
	} {
		config := "spec: {resources: {" + c.pod + "}, containers: [{image: x, resources: {" + c.container + "}}]}"
		shape := build(t, "", provider.Template{Config: []byte(config)}).Shape
		if fmt.Sprint(shape.Offered) != c.want || fmt.Sprint(shape.Resources) != c.hashed {
			t.Errorf("%s: offers %v, and %v goes into the revision", config, shape.Offered, shape.Resources)
		}
	}
}
