package kubernetes_test

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/test/sandbox"
)

// upWithToken brings up a cluster with a head and a token, and returns its spec and a context for its incarnation.
func (r *rig) upWithToken() (provider.Spec, context.Context) {
	head := headTemplate(running)
	head.Process = provider.Process{TokenEnv: "TOKEN", Ports: []provider.Port{{Name: "main", Number: 1}}}
	spec := provider.Spec{Templates: []provider.Template{head}, Record: []byte("first")}
	_, err := r.Bootstrap(r.t.Context(), spec, provider.BootstrapOptions{})
	must(r.t, err)
	record, err := r.ReadRecord(r.t.Context())
	must(r.t, err)
	return spec, provider.WithFence(r.t.Context(), provider.Fence{Incarnation: record.Incarnation})
}

func TestWritesKeepKeysAndLabelsThatPodscaleDoesNotKnow(t *testing.T) {
	r := newRig(t)
	_, ctx := r.upWithToken()
	keeper, locker := r.Provider.(provider.EvidenceKeeper), r.Provider.(provider.Locker)
	must(t, keeper.WriteEvidence(ctx, []byte("old")))
	documents := []string{"cm/podscale-train-record", "cm/podscale-train-status", "secret/podscale-train-evidence"}
	for _, object := range documents {
		r.kubectl("patch", object, "-p", `{"data": {"later": "a2VwdA=="}}`)
	}
	r.kubectl("label", "lease/podscale-train-lock", "later=kept")

	record, err := r.ReadRecord(ctx)
	must(t, err)
	record.Data = []byte("second")
	_, err = r.SwapRecord(ctx, record)
	must(t, err)
	must(t, r.WriteStatus(ctx, []byte("new")))
	must(t, keeper.WriteEvidence(ctx, []byte("new")))
	lock, err := locker.ReadLock(ctx)
	must(t, err)
	_, err = locker.SwapLock(ctx, provider.Lock{Holder: "me", Term: 1, Version: lock.Version})
	must(t, err)

	for _, object := range documents {
		equal(t, "the key of "+object, r.query(object, "{.data.later}"), "a2VwdA==")
	}
	equal(t, "the Lease's label", r.query("lease/podscale-train-lock", "{.metadata.labels.later}"), "kept")
}

func TestDeletedStateIsMadeAgainButNotForAClusterThatIsGone(t *testing.T) {
	r := newRig(t)
	spec, ctx := r.upWithToken()
	token, err := r.Token(ctx)
	must(t, err)
	r.create(1, unattended)
	before := r.owned()
	makeAgain := func() []error {
		_, lockErr := r.Provider.(provider.Locker).SwapLock(ctx, provider.Lock{Holder: "me", Term: 1})
		_, restoreErr := r.Restore(ctx, spec)
		return []error{lockErr, restoreErr, r.WriteStatus(ctx, []byte("again"))}
	}
	r.kubectl("delete", "cm/podscale-train-status", "lease/podscale-train-lock", "secret/podscale-train-token",
		"service/train-head")
	for _, err := range makeAgain() {
		must(t, err)
	}
	equal(t, "the objects", r.owned(), before)
	again, err := r.open(provider.Config{}).Token(ctx)
	must(t, err)
	equal(t, "the token is the same", again == token, true)

	_, err = r.Teardown(ctx, provider.TeardownOptions{})
	must(t, err)
	for _, err := range makeAgain() {
		fails(t, err, provider.ErrNotFound)
	}
	equal(t, "the objects after the teardown", r.owned(), "[]")
}

func TestAHolderIsJudgedByTheServersClockAndNotByItsOwn(t *testing.T) {
	r := newRig(t)
	r.upWithToken()
	for _, skew := range []time.Duration{-time.Hour, time.Hour} {
		renewed := time.Now().Add(skew).UTC().Format(metav1.RFC3339Micro)
		patch := fmt.Sprintf(`{"spec": {"holderIdentity": "skewed", "renewTime": %q}}`, renewed)
		sandbox.Eventually(t, func() error {
			r.kubectl("patch", "lease", "podscale-train-lock", "-p", `{"spec": {"renewTime": null}}`)
			r.kubectl("patch", "lease", "podscale-train-lock", "--field-manager=podscale", "-p", patch)
			leader, err := r.Leader(t.Context())
			return cmp.Or(err, sandbox.Unless(leader == "skewed", "with a skew of %s the leader is %q", skew, leader))
		})
	}
}

func TestListingClustersTakesThreeRequestsHoweverManyLeadersHaveDied(t *testing.T) {
	r := newRig(t)
	const count = 20
	for i := range count {
		name := fmt.Sprint("c", i)
		meta := func(component string) metav1.ObjectMeta {
			labels := map[string]string{provider.TagCluster: name, "podscale.io/component": component}
			return metav1.ObjectMeta{Name: "podscale-" + name + "-" + component, Labels: labels}
		}
		record := &corev1.ConfigMap{ObjectMeta: meta("record")}
		_, err := r.box.Client.CoreV1().ConfigMaps(r.namespace).Create(t.Context(), record, metav1.CreateOptions{})
		must(t, err)
		lease := &coordinationv1.Lease{ObjectMeta: meta("lock"), Spec: coordinationv1.LeaseSpec{
			HolderIdentity: new("autoscaler/dead"),
			RenewTime:      &metav1.MicroTime{Time: time.Now().Add(-6 * time.Second)},
		}}
		_, err = r.box.Client.CoordinationV1().Leases(r.namespace).Create(t.Context(), lease, metav1.CreateOptions{})
		must(t, err)
	}
	clusters, err := r.Clusters(t.Context())
	must(t, err)
	equal(t, "clusters", len(clusters), count)
	equal(t, "a dead leader is listed", strings.Contains(fmt.Sprint(clusters), "dead"), false)
	equal(t, "requests", r.proxy.Count("."), 3)
}

func TestANewLeaderSeesThatPodsHaveGoneWhileItsWatchIsLate(t *testing.T) {
	r := newRig(t)
	nodes := r.create(2, unattended)
	defer r.proxy.HoldWatches()()
	r.kubectl("delete", "pod", nodes[0].ID)
	equal(t, "nodes before catching up", len(r.list(provider.Filter{})), 2)
	must(t, r.Provider.(provider.Locker).CatchUp(t.Context()))
	equal(t, "nodes after it", len(r.list(provider.Filter{})), 1)
}
