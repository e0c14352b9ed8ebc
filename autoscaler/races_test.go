package autoscaler

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/podscale/podscale/autoscaler/internal/record"
	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/test/sandbox"
)

// These tests hold one call at a request of their choice, and run another meanwhile. The simulation tries many more
// orders, against its model of the provider.

// held is a call that is stopped at a request.
type held struct {
	goOn  chan struct{}
	ended chan error
}

// hold starts a call in another process, and returns when it is about to send a request that matches a pattern.
// The first few such requests pass.
func (r *rig) hold(file, pattern string, passing int, call func(context.Context, *Cluster) error) *held {
	r.t.Helper()
	proxy := r.box.Proxy(r.t)
	h := &held{goOn: make(chan struct{}), ended: make(chan error, 1)}
	reached := make(chan struct{})
	if passing > 0 {
		proxy.Inject(pattern, passing, sandbox.Pass)
	}
	proxy.Inject(pattern, 1, func(w http.ResponseWriter, request *http.Request, upstream http.Handler) {
		close(reached)
		select {
		case <-h.goOn:
			upstream.ServeHTTP(w, request)
		case <-r.t.Context().Done():
		}
	})
	r.kubeconfig = proxy.Kubeconfig
	c := r.open(file)
	r.kubeconfig = ""
	go func() { h.ended <- call(r.t.Context(), c) }()
	select {
	case <-reached:
	case err := <-h.ended:
		r.t.Fatalf("the call ended before a request for %s: %v", pattern, err)
	}
	return h
}

func (h *held) finish() error {
	close(h.goOn)
	return <-h.ended
}

func up(ctx context.Context, c *Cluster) error { return c.Up(ctx, UpOptions{}) }

func down(ctx context.Context, c *Cluster) error {
	_, err := c.Down(ctx, provider.TeardownOptions{})
	return err
}

func withMount(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "data")
	must(t, os.WriteFile(path, []byte(content), 0o600))
	return plain + "file_mounts: {/data: " + path + "}\n" +
		"available_node_types: {a: {min_workers: 1, node_config: {image: busybox, command: [sleep]}}}"
}

func isError(t *testing.T, err, kind error) {
	t.Helper()
	if !errors.Is(err, kind) {
		t.Errorf("got %v, want %v", err, kind)
	}
}

// isWhole checks that the cluster is that of a file, with its own objects and no other file mounts.
func (r *rig) isWhole(file string) {
	r.t.Helper()
	stored, err := record.Read(r.t.Context(), r.provider)
	must(r.t, err)
	equal(r.t, "the stored file", stored.File, file)
	equal(r.t, "the objects", strings.Join(strings.Fields(r.kubectl("get", "cm,lease,secret", "-o", "name",
		"-l", provider.TagCluster)), " "), "configmap/podscale-c-record configmap/podscale-c-status "+
		"lease.coordination.k8s.io/podscale-c-lock secret/podscale-c-files-"+stored.Files.Digest+"-0")
}

const swapRecord = `^PUT .*/podscale-c-record$`

func TestAnUpThatIsOvertakenAfterItsWritesFailsAndTheOthersResultHolds(t *testing.T) {
	r := newRig(t, withMount(t, "old"))
	must(t, up(t.Context(), r.Cluster))
	first := r.hold(withMount(t, "first"), swapRecord, 0, up)
	second := withMount(t, "second")
	must(t, up(t.Context(), r.open(second)))
	isError(t, first.finish(), provider.ErrConflict)
	r.isWhole(second)
}

func TestAnUpThatIsOvertakenBeforeItsWritesComesAfterTheOther(t *testing.T) {
	for name, c := range map[string]struct {
		pattern string
		isNew   bool
	}{
		"of a cluster that is up": {pattern: `^PATCH .*/podscale-c-record$`},
		"of a new cluster":        {pattern: `^POST .*/configmaps$`, isNew: true},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, withMount(t, "old"))
			if !c.isNew {
				must(t, up(t.Context(), r.Cluster))
			}
			file := withMount(t, "first")
			first := r.hold(file, c.pattern, 0, up)
			must(t, up(t.Context(), r.open(withMount(t, "second"))))
			must(t, first.finish())
			r.isWhole(file)
		})
	}
}

func TestAnUpThatIsPausedAcrossADownMakesNothingMore(t *testing.T) {
	r := newRig(t, withMount(t, "old"))
	// The first of these reads is the dry run's. The second comes after the record has been made.
	paused := r.hold(string(r.file.Text), `^GET .*/leases/`, 1, up)
	must(t, down(t.Context(), r.Cluster))
	isError(t, paused.finish(), provider.ErrConflict)
	equal(t, "what is left", fmt.Sprint(r.box.Owned(t, r.namespace)), "[]")
}

func TestADownLeavesAClusterThatCameUpAfterItBegan(t *testing.T) {
	for name, wasUp := range map[string]bool{"with no cluster at first": false, "after another down": true} {
		t.Run(name, func(t *testing.T) {
			file := withMount(t, "new")
			r := newRig(t, file)
			if wasUp {
				must(t, up(t.Context(), r.Cluster))
			}
			paused := r.hold(file, `^GET .*/secrets$`, 0, down)
			must(t, down(t.Context(), r.Cluster))
			must(t, up(t.Context(), r.Cluster))
			isError(t, paused.finish(), provider.ErrConflict)
			r.isWhole(file)
			equal(t, "pods", len(r.pods(workers)), 1)
		})
	}
}

func TestNodesThatAreMadeByHandDuringADownDoNotOutlastIt(t *testing.T) {
	r := newRig(t, twoPools)
	must(t, up(t.Context(), r.Cluster))
	create := r.hold(twoPools, postPod, 0, func(ctx context.Context, c *Cluster) error {
		_, err := c.CreateNodes(ctx, "a", 2, nil)
		return err
	})
	must(t, down(t.Context(), r.Cluster))
	isError(t, create.finish(), record.ErrTakenDown)
	equal(t, "pods", len(r.pods(workers)), 0)
}

func TestAScaleCallWhoseSizeWasReplacedWhileItWaitedFails(t *testing.T) {
	r := newRig(t, twoPools)
	r.start()
	waiting := r.hold(twoPools, `^GET .*/podscale-c-status$`, 0, func(ctx context.Context, c *Cluster) error {
		return c.Scale(ctx, map[string]Size{"a": Exactly(5)}, ScaleOptions{Wait: true})
	})
	r.scale("a", Exactly(1), ScaleOptions{Wait: true})
	isError(t, waiting.finish(), provider.ErrConflict)
}

func TestARepeatedCallIsNotAnsweredWithTheRefusalOfAnEarlierOne(t *testing.T) {
	r := newRig(t, twoPools)
	r.start()
	lift := r.proxy.Inject(postPod, sandbox.Always, sandbox.Answer(http.StatusForbidden, "a policy"))
	err := r.Scale(t.Context(), map[string]Size{"a": Exactly(3)}, ScaleOptions{Wait: true})
	if err == nil || !strings.Contains(err.Error(), "a policy") {
		t.Fatalf("got %v", err)
	}
	lift()
	r.scale("a", Exactly(3), ScaleOptions{Wait: true})
	writes := r.proxy.Count(swapRecord)
	r.scale("a", Exactly(3), ScaleOptions{Wait: true})
	equal(t, "writes of the record for a repeat that has no failure to clear", r.proxy.Count(swapRecord), writes)
}

func TestFieldsOfALaterPodscaleOutliveEveryCall(t *testing.T) {
	r := newRig(t, twoPools)
	must(t, up(t.Context(), r.Cluster))
	r.scale("a", Exactly(1), ScaleOptions{})
	stored, err := r.provider.ReadRecord(t.Context())
	must(t, err)
	addFields := strings.NewReplacer(`{"format"`, `{"later":1,"format"`, `{"min"`, `{"inPin":2,"min"`,
		`{"cluster"`, `{"later":3,"cluster"`)
	stored.Data = []byte(addFields.Replace(string(stored.Data)))
	_, err = r.provider.SwapRecord(t.Context(), stored)
	must(t, err)
	status, err := r.provider.ReadStatus(t.Context())
	must(t, err)
	must(t, r.provider.WriteStatus(t.Context(), []byte(addFields.Replace(string(status)))))

	r.scale("a", Exactly(2), ScaleOptions{Wait: true})
	must(t, r.Request(t.Context(), cpus(1)))
	must(t, up(t.Context(), r.open(twoPools+"\n# edited")))
	both := r.kubectl("get", "cm", "-o", "jsonpath={.items[*].data.record} {.items[*].data.status}")
	for _, field := range []string{`"later":1`, `"inPin":2`, `"later":3`, `"min":2`, "# edited"} {
		equal(t, field+" is stored", strings.Contains(both, field), true)
	}
}

func TestAnAutoscalerMakesItsStatusAndItsLockAgainAndKeepsLeading(t *testing.T) {
	r := newRig(t, twoPools)
	r.start()
	leader := r.await("a leader", func(s Status) bool { return s.Autoscaling }).Leader
	r.kubectl("delete", "cm/podscale-c-status", "lease/podscale-c-lock")
	sandbox.Eventually(t, func() error {
		status, err := r.provider.ReadStatus(t.Context())
		return errors.Join(err, unless(strings.Contains(string(status), leader), "the status is %q", status))
	})
	r.scale("a", Exactly(3), ScaleOptions{Wait: true})
	equal(t, "the leader", r.await("", func(s Status) bool { return s.Autoscaling }).Leader, leader)
}

func TestACallThatIsPausedAcrossADownAndAnUpLeavesTheNewClusterAlone(t *testing.T) {
	create := func(ctx context.Context, c *Cluster) error {
		_, err := c.CreateNodes(ctx, "a", 2, nil)
		return err
	}
	scale := func(ctx context.Context, c *Cluster) error {
		return c.Scale(ctx, map[string]Size{"a": Exactly(2)}, ScaleOptions{})
	}
	for name, c := range map[string]struct {
		at   string
		call func(context.Context, *Cluster) error
		want error
	}{
		"down":         {swapRecord, down, provider.ErrConflict},
		"scale":        {swapRecord, scale, provider.ErrNotFound},
		"nodes create": {`^GET .*/pods$`, create, provider.ErrNotFound},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, withMount(t, "old"))
			must(t, up(t.Context(), r.Cluster))
			paused := r.hold(string(r.file.Text), c.at, 0, c.call)
			must(t, down(t.Context(), r.Cluster))
			file := withMount(t, "new")
			must(t, up(t.Context(), r.open(file)))
			isError(t, paused.finish(), c.want)
			r.isWhole(file)
			equal(t, "pods", len(r.pods(workers)), 1)
		})
	}
}

func TestARequestThatWasReplacedWhileItWaitedFails(t *testing.T) {
	r := newRig(t, twoPools)
	r.start()
	waiting := r.hold(twoPools, `^GET .*/podscale-c-status$`, 0, func(ctx context.Context, c *Cluster) error {
		return c.RequestWith(ctx, RequestOptions{Wait: true}, cpus(1))
	})
	must(t, r.RequestWith(t.Context(), RequestOptions{Wait: true}))
	isError(t, waiting.finish(), provider.ErrConflict)
}
