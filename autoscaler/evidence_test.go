package autoscaler

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"path"
	"strings"
	"testing"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/test/sandbox"
)

const (
	getLog       = `^GET .*/pods/.*/log$`
	aboutSecrets = `/secrets($|/)`
	oneWorker    = plain + "available_node_types: {w: {min_workers: 1, node_config: {image: busybox}}}"
	crashed      = `{"exitCode": 3, "message": "password=hunter2\n"}`
)

// serveLogs stands in for the kubelet, which the control plane lacks. Like it, it has no log of a pod that has gone.
func (r *rig) serveLogs() {
	r.proxy.Inject(getLog, sandbox.Always, func(w http.ResponseWriter, request *http.Request, upstream http.Handler) {
		pod := path.Base(path.Dir(request.URL.Path))
		live, err := r.box.Client.CoreV1().Pods(r.namespace).Get(request.Context(), pod, metav1.GetOptions{})
		if err != nil || live.DeletionTimestamp != nil {
			sandbox.Answer(404, "the pod has gone")(w, request, upstream)
			return
		}
		fmt.Fprintf(w, "\x1b[1mI am %s\x1b[0m\nValueError: password=hunter2\nbye\n", pod)
	})
}

// crash fails a worker, and waits until its pod has been removed.
func (r *rig) crash(id string) {
	r.box.SetStatus(r.t, r.namespace, id, terminated(crashed))
	r.kubectl("wait", "--for=delete", "pod/"+id, "--timeout=2m")
}

func TestEveryHostOfAFailedSliceLeavesItsLogInASecretOnly(t *testing.T) {
	r := newRig(t, plain+"available_node_types: {tpu: {hosts: 2, min_workers: 1, node_config: {image: busybox}}}")
	r.serveLogs()
	r.start()
	hosts := r.awaitPods(workers, 2)
	r.crash(hosts[0])
	reader := r.open(plain + "available_node_types: {w: {node_config: {image: busybox}}}")
	for i, code := range []string{"crash", "broken-slice"} {
		kept, err := reader.Evidence(t.Context(), hosts[i])
		must(t, err)
		equal(t, "the code", kept.Code, code)
		equal(t, "the log", kept.Log, "I am "+hosts[i]+"\nValueError: password=hunter2\nbye\n")
		equal(t, "it has an exit code", kept.ExitCode != nil && *kept.ExitCode == 3, i == 0)
	}
	loss := r.awaitReason("node " + hosts[0] + " failed").Losses[0]
	equal(t, "the cause", loss.Cause, "ValueError: password=hunter2")

	sandbox.Eventually(t, func() error {
		return unless(strings.Contains(r.kubectl("get", "events"), "NodeLost"), "the loss is no event yet")
	})
	open := r.kubectl("get", "configmaps,events", "-o", "yaml")
	equal(t, "the log is in a ConfigMap or an event", strings.Contains(open, "hunter2"), false)
}

func TestACallThatLeadsKeepsTheLogOfANodeThatStatusHasOnlyFound(t *testing.T) {
	r := newRig(t, oneWorker)
	r.serveLogs()
	must(t, r.Up(t.Context(), UpOptions{}))
	id := r.awaitPods(workers, 1)[0]
	r.box.SetStatus(t, r.namespace, id, terminated(crashed))
	status := r.awaitReason("node " + id + " failed")
	equal(t, "found now", status.Losses[0].FoundNow, true)
	equal(t, "its lines", status.Losses[0].LastLines, "password=hunter2\n")
	equal(t, "a setback that no leader has counted", status.Type("w").Setback, nil)

	r.scale("w", Exactly(0), ScaleOptions{})
	kept, err := r.open(oneWorker).Evidence(t.Context(), id)
	must(t, err)
	equal(t, "the cause", kept.Cause, "ValueError: password=hunter2")
}

func TestWithoutARightTheNodeIsStillReplacedAndTheUserLearnsWhy(t *testing.T) {
	for _, denied := range []string{getLog, aboutSecrets} {
		t.Run(denied, func(t *testing.T) {
			r := newRig(t, oneWorker)
			r.proxy.Inject(denied, sandbox.Always, sandbox.Answer(403, "not for you"))
			r.serveLogs()
			r.start()
			id := r.awaitPods(workers, 1)[0]
			r.crash(id)
			r.awaitRunning(map[string]int{"w": 1})
			reader := New(r.openProvider(r.box.Kubeconfig), Options{Name: "c"})
			sandbox.Eventually(t, func() error {
				status, err := reader.Status(t.Context())
				told := len(status.Losses) == 1 && strings.Contains(status.Losses[0].NoLog, "not for you")
				return errors.Join(err, unless(told, "the losses are %+v", status.Losses))
			})
			if kept, err := reader.Evidence(t.Context(), id); !strings.Contains(fmt.Sprint(kept, err), "not for you") {
				t.Errorf("got %+v, %v", kept, err)
			}
		})
	}
}

func TestSomebodyElsesSecretIsNeitherOverwrittenNorDeleted(t *testing.T) {
	r := newRig(t, oneWorker)
	r.kubectl("create", "secret", "generic", "podscale-c-evidence", "--from-literal=mine=1")
	must(t, r.Up(t.Context(), UpOptions{}))
	err := r.provider.(provider.EvidenceKeeper).WriteEvidence(t.Context(), []byte("x"))
	equal(t, "a conflict", errors.Is(err, provider.ErrConflict), true)
	_, err = r.Down(t.Context(), provider.TeardownOptions{})
	must(t, err)
	equal(t, "its data", r.kubectl("get", "secret/podscale-c-evidence", "-o", "jsonpath={.data}"), `{"mine":"MQ=="}`)
}

func TestAUserWithNoRightToSecretsCanStillDetachAnAutoscaler(t *testing.T) {
	r := newRig(t, oneWorker)
	r.kubeconfig = r.box.User(t, r.namespace, rbacv1.PolicyRule{
		APIGroups: []string{"", "apps", "coordination.k8s.io", "rbac.authorization.k8s.io"},
		Resources: []string{
			"pods", "pods/log", "configmaps", "leases", "events", "deployments", "serviceaccounts", "roles",
			"rolebindings",
		},
		Verbs: []string{"get", "list", "watch", "create", "update", "patch", "delete"},
	})
	// No autoscaler can run on the control plane, so Up would wait for ever once it has made the objects.
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	options := UpOptions{Detach: true, AutoscalerImage: "podscale:dev", Changes: func([]provider.Change) { cancel() }}
	if err := r.open(oneWorker).Up(ctx, options); !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
	role := r.kubectl("get", "role", "podscale-c-autoscaler", "-o", "yaml")
	equal(t, "the Role has logs", strings.Contains(role, "pods/log"), true)
	equal(t, "the Role has Secrets", strings.Contains(role, "secrets"), false)
	equal(t, "detached", r.await("a status", func(Status) bool { return true }).Detached, true)
}

func TestWithNoLeaderAFailureWhoseBackoffHasEndedIsGivenAsPast(t *testing.T) {
	r := newRig(t, oneWorker)
	r.proxy.Inject(postPod, sandbox.Always, sandbox.Answer(403, "exceeded quota"))
	must(t, r.Up(t.Context(), UpOptions{}))
	r.clock.Step(time.Hour)
	status := r.awaitReason("nothing is trying again after this failure of ")
	equal(t, "the first reason", status.Reasons[0].Code, codeNoAutoscaler)
	equal(t, "the last report is an hour old", status.AsOf.Sub(status.LastReport).Truncate(time.Hour), time.Hour)
}

func TestAnUpThatLeadsShowsItsHeadsLogEvenIfItCannotStoreIt(t *testing.T) {
	r := newRig(t, elastic)
	r.script.away = true
	r.serveLogs()
	r.proxy.Inject(aboutSecrets, sandbox.Always, sandbox.Answer(403, "not for you"))
	ended := make(chan error, 1)
	go func() { ended <- r.Up(t.Context(), UpOptions{}) }()
	var head string
	for range 2 { // A first crash is tried again.
		head = r.awaitPods("", 1)[0]
		r.await("a running head", func(s Status) bool { return s.Head.ID == head && s.Head.State == provider.Running })
		r.crash(head)
	}
	want := "the head cannot start: node " + head + " failed: container main exited with code 3\n" +
		"the end of the log of " + head + ":\n  | I am " + head + "\n  | ValueError: password=hunter2\n  | bye\n" +
		"cause: ValueError: password=hunter2"
	equal(t, "the error", fmt.Sprint(<-ended), want)
}

func TestAStatusWithNoLossReadsNoSecret(t *testing.T) {
	r := newRig(t, oneWorker)
	must(t, r.Up(t.Context(), UpOptions{}))
	before := r.proxy.Count(aboutSecrets)
	_, err := r.Status(t.Context())
	must(t, err)
	equal(t, "the requests for Secrets", r.proxy.Count(aboutSecrets), before)
}
