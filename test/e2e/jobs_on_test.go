package e2e

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/podscale/podscale/autoscaler/jobs"
	"github.com/podscale/podscale/test/sandbox"
)

// This file has the jobs on a cluster that is up.

// untilTold is a script that waits until the test has called tell.
const untilTold = "until [ -e /podscale/job/go ]; do sleep 0.1; done; "

// tell lets a job's command go on.
func (u *user) tell(job string) {
	u.t.Helper()
	u.kubectl("exec", u.driverOf(job), "--", "touch", "/podscale/job/go")
}

func (u *user) driverOf(job string) string {
	u.t.Helper()
	attempts := u.job(job).Attempts
	return attempts[len(attempts)-1].Driver
}

// startOn starts a script as a job on the cluster c, and waits for its first line.
func (u *user) startOn(name, script string, flags ...string) {
	u.t.Helper()
	args := append([]string{"run", "--on=c", "-d", "--job", name}, flags...)
	u.run(append(args, "--", "sh", "-c", "echo began; "+script)...)
	u.awaitOutput(name, "began")
}

func (u *user) onPlainCluster() *user {
	u = u.withJobsRole()
	u.run("up", "-d", "--autoscaler-image", autoscalerImage, u.file(sleepers("c", 0)))
	return u
}

func (u *user) awaitNothingOfJobs() {
	u.t.Helper()
	sandbox.Eventually(u.t, func() error {
		left := u.kubectl("get", "pods,secrets,roles,rolebindings", "-o", "name",
			"-l", "podscale.io/component in (driver,job-inputs)")
		return unless(left == "", "these are left: %s", left)
	})
}

func TestACommandRunsOnceWhateverBecomesOfItsAutoscalerOrItsPod(t *testing.T) {
	u := onNode(t).onPlainCluster()
	role := u.kubectl("get", "role", "podscale-c-autoscaler", "-o", "jsonpath={.rules}")
	for _, name := range []string{"survives", "deleted", "evicted"} {
		u.startOn(name, "trap 'echo last words; exit 0' TERM; "+untilTold+"echo finished")
	}
	u.startOn("retried", "echo attempt $PODSCALE_ATTEMPT; exit 5", "--retries=1")
	first := u.kubectl("get", "pod", u.driverOf("survives"), "-o", "jsonpath={.metadata.uid}")
	u.kubectl("delete", "pod", u.driverOf("deleted"), "--wait=false")
	eviction := fmt.Sprintf(`{"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": %q}}`,
		u.driverOf("evicted"))
	u.box.Kubectl(t, eviction, "create", "-f", "-", "--raw",
		"/api/v1/namespaces/"+u.namespace+"/pods/"+u.driverOf("evicted")+"/eviction")
	u.checkResult("deleted", 1, jobs.DriverLost, "was deleted")
	u.checkResult("evicted", 1, jobs.Evicted, "being drained")
	contains(t, u.run("jobs", "logs", "deleted"), "began\n", "last words")

	u.kubectl("delete", "pod", "-l", ofAutoscaler, "--grace-period=0", "--force")
	equal(t, "the attempts", len(u.checkResult("retried", 5, jobs.Exited).Attempts), 2)
	equal(t, "the first attempt", u.run("jobs", "logs", "retried", "--attempt=1"), "began\nattempt 1")
	equal(t, "the last attempt", u.run("jobs", "logs", "retried"), "began\nattempt 2")
	equal(t, "the driver", u.kubectl("get", "pod", u.driverOf("survives"), "-o", "jsonpath={.metadata.uid}"), first)
	contains(t, u.try("up", "--no-autoscale", u.file(sleepers("c", 0))).stderr, "needs the autoscaler that it has")
	u.tell("survives")
	u.checkResult("survives", 0, jobs.Exited)
	equal(t, "the log", u.run("jobs", "logs", "survives"), "began\nfinished")
	u.awaitNothingOfJobs()
	equal(t, "the Role", u.kubectl("get", "role", "podscale-c-autoscaler", "-o", "jsonpath={.rules}"), role)

	small := u.file(`{job: {cluster: c, node_config: {image: "busybox:1.36", memory: 32Mi}}}`)
	contains(t, u.try("run", small, "--job=greedy", "--", "tail", "/dev/zero").stderr, "(out-of-memory)", "32Mi")
	u.checkResult("greedy", 137, jobs.OutOfMemory)

	u.startOn("cut", untilTold)
	u.downLeavesNothing("c")
	u.checkResult("cut", 1, jobs.ClusterEnded, "cluster c was taken down")
	equal(t, "the log after down", u.run("jobs", "logs", "cut"), "began")
}

func TestAJobGetsItsResultEvenIfTheDownOfItsClusterWasKilled(t *testing.T) {
	u := onControlPlane(t)
	file := u.file(sleepers("c", 0))
	running := u.up(file)
	u.run("run", "--on=c", "-d", "--job=j", "--", "true")
	u.awaitJob("j", "its start", func(j jobs.Job) bool { return len(j.Attempts) == 1 })
	running.interrupt()
	const name = "configmap/podscale-c-record"
	record := decode[map[string]any](t, u.kubectl("get", name, "-o", "jsonpath={.data.record}"))
	record["closing"] = true
	u.kubectl("patch", name, "-p", encode(t, map[string]any{"data": map[string]any{"record": encode(t, record)}}))
	u.checkResult("j", 1, jobs.ClusterEnded, "cluster c was taken down")
}

// cutAfter passes a request on, and breaks the connection after some bytes of the response.
func cutAfter(size int) sandbox.Fault {
	return func(w http.ResponseWriter, r *http.Request, upstream http.Handler) {
		upstream.ServeHTTP(&cuttingWriter{w, size}, r)
	}
}

type cuttingWriter struct {
	http.ResponseWriter
	left int
}

func (w *cuttingWriter) Write(data []byte) (int, error) {
	n, _ := w.ResponseWriter.Write(data[:min(len(data), w.left)])
	w.left -= n
	_ = http.NewResponseController(w.ResponseWriter).Flush()
	if w.left == 0 {
		panic(http.ErrAbortHandler)
	}
	return n, nil
}

func TestFollowingHasNoGapOrRepeatAndNoReaderHoldsAJobUp(t *testing.T) {
	u := onNode(t).onPlainCluster()
	// The line of 40,000 digits is stored in several parts, and ends in a later second than it begins.
	const script = `seq 3000; printf %040000d 0; sleep 1.2; echo; seq 3001 6000; ` + untilTold + "seq 6001 40000"
	want, err := exec.Command("sh", "-c", "echo began;"+strings.Replace(script, untilTold, "", 1)).Output()
	must(t, err)
	u.startOn("talks", script)

	proxy := u.box.Proxy(t)
	proxy.Inject(`^GET .*/log$`, 1, cutAfter(1000))
	proxy.Inject(`^GET .*/log$`, 1, cutAfter(120_000))
	proxy.Inject(`^GET .*/log$`, 2, cutAfter(200_000))
	proxy.Inject(`^GET .*/configmaps/`, 1, sandbox.Pass)
	proxy.Inject(`^GET .*/configmaps/`, 2, sandbox.Answer(http.StatusServiceUnavailable, "away"))
	cut := *u
	cut.kubeconfig = proxy.Kubeconfig
	followed := make(chan result)
	go func() { followed <- cut.try("jobs", "logs", "-f", "talks") }()

	// One follower's output is not read, and another's stream hangs.
	unread := u.command("jobs", "logs", "-f", "talks")
	pipe, err := unread.StdoutPipe()
	must(t, err)
	must(t, unread.Start())
	t.Cleanup(func() { _ = unread.Process.Kill() })
	hanging := u.box.Proxy(t)
	hanging.Inject(`^GET .*/log$`, -1, func(_ http.ResponseWriter, r *http.Request, _ http.Handler) {
		<-r.Context().Done()
	})
	hung := *u
	hung.kubeconfig = hanging.Kubeconfig
	go func() { followed <- hung.try("jobs", "logs", "-f", "talks") }()

	sandbox.Eventually(t, func() error { return unless(proxy.Count(`^GET .*/log$`) >= 3, "the log has not been cut") })
	u.awaitOutput("talks", "\n6000\n")
	u.tell("talks")
	u.checkResult("talks", 0, jobs.Exited)
	u.awaitNothingOfJobs()
	late, err := io.ReadAll(pipe)
	must(t, err)
	must(t, unread.Wait())
	for _, got := range []result{<-followed, <-followed, {stdout: string(late)}} {
		if got.stdout != string(want) || got.code != 0 {
			t.Errorf("a follower exited %d with %d bytes, want %d\n%s",
				got.code, len(got.stdout), len(want), got.stderr)
		}
	}
}

func TestANameInUseIsRefusedAndADeletedOneIsFreeAtOnce(t *testing.T) {
	u := onNode(t).onPlainCluster()
	run := u.start("run", "--on=c", "--job=same", "--", "sh", "-c", "echo old; sleep 999")
	run.await("old\n")
	must(t, run.Process.Signal(os.Interrupt))
	equal(t, "the code after Ctrl-C", run.awaitExit(), 1)
	contains(t, run.String(), "job same goes on", "podscale jobs cancel same -n "+u.namespace)
	equal(t, "the state after Ctrl-C", u.job("same").HasEnded(), false)

	refused := u.try("run", "--on=c", "--job=same", "--", "true")
	equal(t, "the code of a refusal", refused.code, 1)
	contains(t, refused.stderr, "there is a job same already", "podscale jobs delete same")
	u.run("jobs", "delete", "same")
	equal(t, "the new job's output", u.run("run", "--on=c", "--job=same", "--", "echo", "new"), "new")
	equal(t, "its log", u.run("jobs", "logs", "same"), "new")
	u.checkResult(u.run("run", "--on=c", "-d", "--", "no-such-program"), 127, jobs.Exited)
}

func TestAJobThatEndsWithNoAutoscalerGetsItsResultAndItsTrueTimesLater(t *testing.T) {
	u := onNode(t)
	file := u.file(sleepers("c", 0))
	up := u.up(file)
	u.startOn("alone", untilTold+"exit 3")
	up.interrupt()
	contains(t, u.try("jobs", "status", "alone").stderr, "cluster c has no autoscaler just now")
	u.tell("alone")
	pod := "pod/" + u.driverOf("alone")
	u.kubectl("wait", pod, "--for=jsonpath={.status.phase}=Failed", "--timeout=5m")
	exited := u.kubectl("get", pod, "-o", "jsonpath={.status.containerStatuses[0].state.terminated.finishedAt}")
	u.up(file)
	equal(t, "its end", u.checkResult("alone", 3, jobs.Exited).Ended.Format(time.RFC3339), exited)
}

func TestOnlyTheLastHundredResultsAreKept(t *testing.T) {
	u := onControlPlane(t)
	var items []string
	for i := range jobs.KeptResults + 3 {
		ended := time.Date(2020, 1, 1, 0, i, 0, 0, time.UTC).Format(time.RFC3339)
		// This is the stored format, which later releases must read.
		document := `{"format": 1, "cluster": "gone", "accepted": true, "command": ["true"], "ended": "` + ended + `",
			"outcome": {"reason": "exited", "message": "the command exited with code 0", "exitCode": 0}}`
		if i == 50 {
			document = strings.Replace(document, "{", `{"afterSuccess": {"result": 60000000000},`, 1)
		}
		if i == 60 {
			document = `{"format": 1, "cluster": "gone", "accepted": true, "startTimeout": 60000000000}`
		}
		items = append(items, fmt.Sprintf(`{"apiVersion": "v1", "kind": "ConfigMap", "data": {"job": %q}, "metadata": {
			"name": "podscale.job.j%d", "labels": {"podscale.io/component": "job", "podscale.io/job": "j%[2]d",
			"podscale.io/job-id": "x"}}}`, document, i))
	}
	list := `{"apiVersion": "v1", "kind": "List", "items": [` + strings.Join(items, ",") + `]}`
	u.box.Kubectl(t, list, "create", "-n", u.namespace, "-f", "-")
	equal(t, "the jobs listed", len(decode[[]jobs.Job](t, u.run("jobs", "list", "-o", "json"))), jobs.KeptResults)
	for name, want := range map[string]int{"j0": 1, "j1": 1, "j2": 0, "j50": 1, "j102": 0} {
		equal(t, "the code of the status of "+name, u.try("jobs", "status", name).code, want)
	}
	u.checkResult("j60", 1, jobs.ClusterEnded, "cluster gone has gone")
}

func TestABadJobIsRefusedWithNothingStored(t *testing.T) {
	u := onControlPlane(t)
	file := u.file(sleepers("c", 0) + "autoscaler_image: x\n")
	u.run("up", "--no-autoscale", file, "--name=idle")
	large := u.folder("small.txt", "x")
	must(t, os.Rename(sparseFile(t, "weights.bin", 300<<20), large+"/weights.bin"))
	for line, words := range map[string]string{
		"FILE":                                    "has no command",
		"FILE python train.py":                    "usage: podscale run FILE -- COMMAND",
		"FILE python --epochs=3":                  "put -- before",
		"train -- true":                           "use --on",
		"FILE --job=Train -- true":                "lower-case letters",
		"FILE --retries=101 -- true":              "from 0 to 100",
		"FILE --env=UNSET -- true":                "NAME=VALUE",
		"FILE --env=1A=b -- true":                 "not a variable's name",
		"FILE --pip=/absent -- true":              "no such file",
		"FILE --workdir=/absent -- true":          "no such file",
		"FILE --workdir=" + large + " -- true":    "its largest files are weights.bin (300.0 MiB), small.txt",
		"--on=absent -- true":                     "there is no cluster absent",
		"--on=idle -- true":                       "has no autoscaler to run the job",
		"--on=idle --keep=1m -- true":             "stays anyway",
		u.file(sleepers("c", 0)+badJob) + " -- x": "job.node_config",
	} {
		r := finish(u.commandOnFile("run "+line, file), "")
		equal(t, "it fails: "+line, r.code != 0, true)
		contains(t, r.stderr, words)
	}
	u.run("down", "idle", "--yes")
	equal(t, "what is stored", u.kubectl("get", "configmaps,secrets", "-l", "podscale.io/component", "-o", "name"), "")
}

const badJob = "job: {node_config: {image: x, memry: 1Gi}}\n"
