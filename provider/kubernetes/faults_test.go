package kubernetes_test

import (
	"context"
	"errors"
	"net/http"
	"testing"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/test/sandbox"
)

func TestWritesAreSeenWhileTheWatchIsLate(t *testing.T) {
	r := newRig(t)
	r.list(provider.Filter{})
	release := r.proxy.HoldWatches()
	nodes := r.create(150, unattended) // more than client-go's own write cache holds
	equal(t, "after the create", len(r.list(provider.Filter{})), 150)
	must(t, r.SetTags(t.Context(), nodes[0].ID, map[string]string{"step": "2"}))
	must(t, r.Terminate(t.Context(), nodes[1].ID))
	check := func(when string) {
		equal(t, "nodes "+when, len(r.list(provider.Filter{})), 149)
		equal(t, "tagged "+when, len(r.list(provider.Filter{LabelSelector: "step=2"})), 1)
	}
	check("while it is late")
	release()
	sandbox.Eventually(t, func() error {
		check("as it catches up")
		return sandbox.Unless(len(r.list(provider.Filter{All: true})) == 149, "the deletion has not come")
	})
}

func TestALostResponseOnTheLastUnitOfQuotaIsOnePodCreated(t *testing.T) {
	r := newRig(t)
	r.box.Quota(t, r.namespace, "pods=1")
	r.list(provider.Filter{})
	defer r.proxy.HoldWatches()()
	r.proxy.Inject(postPod, 1, sandbox.DropResponse)
	equal(t, "nodes reported", len(r.create(1, running)), 1)
	equal(t, "pods", r.pods(), 1)
	equal(t, "creates", r.proxy.Count(postPod), 1)
}

func TestTransientFailuresAreRetried(t *testing.T) {
	for name, fault := range map[string]sandbox.Fault{
		"409":           sandbox.Answer(409, "the quota object has changed"),
		"429":           sandbox.Answer(429, "slow down"),
		"500":           sandbox.Answer(500, "etcd leader changed"),
		"503":           sandbox.Answer(503, "restarting"),
		"lost response": sandbox.DropResponse,
		"no default account yet": sandbox.Answer(403,
			`error looking up service account x/default: serviceaccount "default" not found`),
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.proxy.Inject(postPod, 1, fault)
			r.proxy.Inject(postPod, 2, sandbox.Pass)
			r.proxy.Inject(postPod, 3, fault)
			nodes := r.create(8, unattended)
			equal(t, "pods", r.pods(), 8)
			if name != "409" { // For a delete, a conflict means that another pod has the name.
				r.proxy.Inject(`^DELETE `, 1, fault)
			}
			r.proxy.Inject(`^PATCH `, 1, fault)
			must(t, r.SetTags(t.Context(), nodes[0].ID, map[string]string{"a": "b"}))
			must(t, r.Terminate(t.Context(), nodes[1].ID))
			equal(t, "tagged pods", len(r.box.LivePods(t, r.namespace, "a=b")), 1)
			equal(t, "pods left", r.pods(), 7)
		})
	}
}

func TestAnInvalidPodIsRefusedOnceAndNeverRetried(t *testing.T) {
	r := newRig(t)
	_, err := r.Create(t.Context(), request(50, `{spec: {dnsPolicy: Sometimes, containers: [{image: busybox}]}}`))
	fails(t, err, provider.ErrInvalid, "spec.dnsPolicy")
	equal(t, "creates", r.proxy.Count(postPod), 1)
}

func TestABatchThatHitsTheQuotaReturnsWhatExists(t *testing.T) {
	r := newRig(t)
	r.box.Quota(t, r.namespace, "pods=3")
	create := request(200, unattended)
	nodes, err := r.Create(t.Context(), create)
	fails(t, err, provider.ErrNoCapacity, "exceeded quota")
	equal(t, "nodes", len(nodes), 3)
	equal(t, "pods", r.pods(), 3)
	if posts := r.proxy.Count(postPod); posts > 100 {
		t.Errorf("it went on for %d creates", posts)
	}
	r.box.Quota(t, r.namespace, "pods=200")
	sandbox.Eventually(t, func() error {
		nodes, err = r.Create(t.Context(), create)
		return err
	})
	equal(t, "pods after the repeat", r.pods(), 200)
}

func TestACreateWithAnUnknownOutcomeIsIndeterminateUntilRepeated(t *testing.T) {
	r := newRig(t)
	r.list(provider.Filter{})
	release := r.proxy.HoldWatches()
	ctx, cancel := context.WithCancel(t.Context())
	r.proxy.Inject(postPod, 1, sandbox.DropResponse)
	r.proxy.Inject(`^GET .*/pods/`, 1, func(w http.ResponseWriter, request *http.Request, upstream http.Handler) {
		cancel()
		sandbox.Answer(503, "away")(w, request, upstream)
	})
	create := request(1, unattended)
	_, err := r.Create(ctx, create)
	fails(t, err, provider.ErrIndeterminate)
	nodes, err := r.Create(t.Context(), create)
	must(t, err)
	release()
	equal(t, "nodes", len(nodes), 1)
	equal(t, "pods", r.pods(), 1)
}

func TestAnOutageIsAnErrorAndAnExpiredWatchListsAgain(t *testing.T) {
	r := newRig(t)
	first := request(3, unattended)
	nodes, err := r.Create(t.Context(), first)
	must(t, err)
	r.proxy.HoldWatches() // so that the watch shows neither the creation nor the deletion of the next pod
	unseen := r.create(1, unattended)[0]
	endOutage := r.proxy.Inject(``, sandbox.Always, sandbox.Answer(503, "away"))
	r.proxy.CutWatches()
	sandbox.Eventually(t, func() error {
		_, err := r.List(t.Context(), provider.Filter{})
		return sandbox.Unless(errors.Is(err, provider.ErrUnavailable), "a read gave %v", err)
	})
	r.kubectl("delete", "pod", unseen.ID)
	r.proxy.HoldWatches()()
	r.proxy.Inject(`^WATCH `, 1, sandbox.Answer(410, "too old resource version"))
	endOutage()
	sandbox.Eventually(t, func() error {
		listed, err := r.List(t.Context(), provider.Filter{All: true})
		if err == nil && len(listed) != len(nodes) {
			t.Fatalf("a read that was trusted gave %d nodes", len(listed))
		}
		return err
	})
	_, err = r.Create(t.Context(), first)
	must(t, err)
	equal(t, "pods", r.pods(), 3)
	equal(t, "creates", r.proxy.Count(postPod), 4)
}
