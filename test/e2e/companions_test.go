package e2e

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/podscale/podscale/autoscaler"
	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/test/sandbox"
)

// hostFolder makes a folder on the sandbox's machine that any user can write to.
func (u *user) hostFolder() string {
	path := "/run/" + u.namespace
	overrides := `{"spec": {
		"volumes": [{"name": "v", "hostPath": {"path": "` + path + `", "type": "DirectoryOrCreate"}}],
		"containers": [{"name": "folder", "image": "` + sandbox.BusyboxImage + `", "command": ["chmod", "777", "/v"],
			"volumeMounts": [{"name": "v", "mountPath": "/v"}]}]}}`
	u.kubectl("run", "folder", "--image", sandbox.BusyboxImage, "--restart=Never", "--rm", "--attach",
		"--overrides", overrides)
	return path
}

func (u *user) volumes() string {
	return u.kubectl("get", "persistentvolumes", "-l", "podscale.io/namespace="+u.namespace, "-o", "name")
}

func companionOf(status autoscaler.Status, name string) provider.Companion {
	for _, companion := range status.Companions {
		if companion.Name == name {
			return companion
		}
	}
	return provider.Companion{}
}

func TestWorkersUseRedisAndASharedVolumeThatTensorBoardServes(t *testing.T) {
	u := onNode(t)
	proxy := u.box.Proxy(t)
	text := read(t, example("companions/training.yaml"))
	hostPath := "persistent_volume: {hostPath: {path: " + u.hostFolder() + "}}"
	file := u.file(regexp.MustCompile(`nfs: .*`).ReplaceAllString(text, hostPath))
	hint := "forward " + file + " -n " + u.namespace + " --companion tensorboard 6006"
	contains(t, u.run("up", file, "--no-autoscale"), hint)
	contains(t, u.run("status", "training"), "redis        Deployment  1/1    ready      training-redis:6379")
	contains(t, u.run("logs", "training", "--companion", "redis"), "Ready to accept connections")

	board := u.forward("training", "--companion", "tensorboard", "0:6006")
	board.await("-> 6006")
	actors := u.awaitPods(workers, 2)
	for _, actor := range actors {
		sandbox.Eventually(t, func() error {
			points, err := fetch(board.url + "/data/plugin/scalars/scalars?tag=reward&run=" + actor)
			hasPoints := strings.HasPrefix(points, "[[")
			return unless(hasPoints, "TensorBoard has no reward of %s: %s, %v", actor, points, err)
		})
	}
	touch := u.try("exec", "training", "--companion", "tensorboard", "--", "touch", "/logs/volume/shared/x")
	contains(t, touch.stderr, "Read-only")
	r := u.try("forward", "training", "--companion", "reds", "6379")
	contains(t, fmt.Sprint(r.code, r.stderr), `1error: cluster training has no pod of a companion "reds"`)

	again := u.run("up", file, "--no-autoscale", "--kubeconfig", proxy.Kubeconfig)
	contains(t, again, "deployment/training-redis unchanged")
	for _, write := range proxy.Requests(`^(POST|PUT|PATCH|DELETE|DRYRUN) `) {
		contains(t, write, "/leases/") // up takes the Lease before it checks the nodes
	}

	contains(t, u.run("down", "training", "--yes"), "persistentvolumeclaim/podscale-training-volume-shared kept")
	left := fmt.Sprint(u.box.Owned(t, u.namespace))
	equal(t, "what is left", left, "[persistentvolumeclaim/podscale-training-volume-shared]")
	u.run("up", file, "--no-autoscale")
	runs := u.run("exec", "training", "--node", u.awaitPods(workers, 2)[0], "--", "ls", "/shared/runs")
	contains(t, runs, actors...)
	u.run("down", "training", "--yes", "--volumes")
	equal(t, "what is left then", fmt.Sprint(u.box.Owned(t, u.namespace), u.volumes()), "[]")
}

func TestFixedPoolsRunAndAnAutoscalerInsideRestoresThem(t *testing.T) {
	u := onNode(t)
	const withRules = "    pollers:\n      rules: [{resources: [secrets], verbs: [list]}]\n"
	file := u.file(strings.Replace(read(t, example("companions/pools.yaml")), "    pollers:\n", withRules, 1))
	up := func() string { return u.run("up", "-d", file, "--autoscaler-image", autoscalerImage) }
	redis := func(args ...string) string {
		return u.run(append([]string{"exec", "pools", "--companion", "redis", "--", "redis-cli"}, args...)...)
	}
	up()
	status := u.await("pools", "the job's end", func(s autoscaler.Status) bool {
		return companionOf(s, "shards").Condition == provider.CompanionComplete
	})
	equal(t, "pollers that are ready", companionOf(status, "pollers").Ready, 2)
	sandbox.Eventually(t, func() error {
		return unless(redis("scard", "pollers") == "2", "not both pollers have called")
	})
	contains(t, up(), "job/pools-shards unchanged")
	equal(t, "the shards", redis("sort", "done"), "0\n1\n2")

	u.kubectl("scale", "deployment", "pools-pollers", "--replicas=0")
	u.kubectl("delete", "job/pools-shards", "service/pools-redis", "role/pools-pollers", "rolebinding/pools-pollers")
	sandbox.Eventually(t, func() error {
		events := u.kubectl("get", "events", "--field-selector", "reason=Restored",
			"-o", "jsonpath={.items[*].message}")
		return unless(strings.Count(events, "restored") == 4, "the events are: %s", events)
	})
	u.kubectl("get", "service/pools-redis", "role/pools-pollers", "rolebinding/pools-pollers")
	equal(t, "replicas", u.kubectl("get", "deployment", "pools-pollers", "-o", "jsonpath={.spec.replicas}"), "2")
	equal(t, "jobs", u.kubectl("get", "jobs", "-o", "name"), "")
	u.downLeavesNothing("pools")
}

func TestAGRPCServiceHasItsOwnClaimAndJustItsRights(t *testing.T) {
	u := onNode(t)
	u.box.Kubectl(t, `{apiVersion: v1, kind: PersistentVolume, metadata: {name: `+u.namespace+`}, spec: {
		storageClassName: standard, capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce],
		hostPath: {path: `+u.hostFolder()+`}}}`, "create", "-f", "-")
	u.run("up", example("companions/tuning.yaml"), "--no-autoscale")
	sandbox.Eventually(t, func() error {
		output := u.run("logs", "tuning", "--node", u.pods(workers)[0])
		return unless(output == "learning rate 0.1", "the trial printed %q", output)
	})
	equal(t, "its state", u.run("exec", "tuning", "--companion", "suggest", "--", "cat", "/state/trials"), ".")

	account := u.kubectl("get", "pods", "-l", "podscale.io/companion=suggest", "-o", "jsonpath={..serviceAccountName}")
	rights := func(account string) string {
		list := u.kubectl("auth", "can-i", "--list", "--as", "system:serviceaccount:"+u.namespace+":"+account)
		return strings.Join(strings.Fields(list), " ")
	}
	otherRights := strings.Replace(rights(account), " pods [] [] [get list]", "", 1)
	equal(t, "its rights, less the listed one", otherRights, rights("default"))
	contains(t, rights(account), " pods [] [] [get list]")
	u.run("down", "tuning", "--yes")
	u.run("down", "tuning", "--yes", "--volumes")
	equal(t, "what is left", fmt.Sprint(u.box.Owned(t, u.namespace)), "[]")
}

func TestUpSaysWhyACompanionCannotRun(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ companion, words string }{
		// The name is invalid, because a registry that does not answer is tried for a minute and a half.
		"image": {`{image: "nowhere::1"}`, `companion it is failing: pod .*image "nowhere::1"`},
		"crash": {
			`{image: "busybox:1.36", ports: [1], command: [sh, -c, "echo no config; exit 3"]}`,
			`companion it is failing: .*exited with code 3: no config`,
		},
		"job": {
			`{image: "busybox:1.36", kind: Job, retries: 0, ` +
				`readiness_probe: {exec: {command: ["false"]}}, command: ["false"]}`,
			`companion it has failed: .*backoff limit.*code 1`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			u := onNode(t)
			providerBlock := "provider: {companions: {it: " + c.companion + "}}\n"
			file := u.file(read(t, example("pods/cluster.yaml")) + providerBlock)
			r := u.try("up", file, "--no-autoscale")
			if r.code != 1 || !regexp.MustCompile("error: "+c.words).MatchString(r.stderr) {
				t.Errorf("got %+v", r)
			}
			if name == "job" { // a failed Job does not run again, and does not block a later up
				contains(t, u.run("up", file, "--no-autoscale"), "job/pool-it unchanged")
				u.awaitWords("pool", "companion it has failed")
			}
			u.downLeavesNothing("pool")
		})
	}
}
