package kubernetes_test

import (
	"fmt"
	"testing"

	"github.com/podscale/podscale/provider"
)

func TestAPodThatGotAMachineUnseenIsNotTerminatedAsUnplaced(t *testing.T) {
	r := newRig(t)
	nodes := r.create(3, unattended)
	bound, changed, untouched := nodes[0].ID, nodes[1].ID, nodes[2].ID
	defer r.proxy.HoldWatches()()
	r.box.Place(t, r.namespace, bound)
	r.kubectl("annotate", "pod", changed, "note=new")

	placed, err := r.Provider.(provider.UnplacedTerminator).TerminateUnplaced(t.Context(), bound, changed, untouched)
	must(t, err)
	equal(t, "the placed nodes", fmt.Sprint(placed), fmt.Sprint([]string{bound}))
	equal(t, "the pods", r.query("pods", "{..metadata.name}{..metadata.deletionTimestamp}"), bound)
	equal(t, "the nodes listed", len(r.list(provider.Filter{})), 1)
}
