package kueue

import (
	"testing"

	"github.com/podscale/podscale/provider"
)

func TestWaitingHelpsOnlyWhileSomeFlavorCouldFitEveryShape(t *testing.T) {
	const (
		set      = "couldn't assign flavors to pod set main: "
		fullA    = "insufficient unused quota for cpu in flavor a, 1 more needed"
		tooBigA  = "insufficient quota for nvidia.com/gpu in flavor a, requests (4) > maximum capacity (3)"
		taintedB = "untolerated taint {spot true NoSchedule <nil>} in flavor b"
	)
	for reason, want := range map[string]provider.FaultKind{
		set + fullA:                                         provider.Queued,
		set + fullA + ", " + taintedB:                       provider.Queued,
		"ClusterQueue c is inactive":                        provider.Queued,
		"a reason of a later Kueue":                         provider.Queued,
		set + tooBigA:                                       provider.Inadmissible,
		set + tooBigA + ", " + fullA:                        provider.Inadmissible,
		set + fullA + "; " + set + tooBigA:                  provider.Inadmissible,
		set + tooBigA + ", insufficient un ...":             provider.Queued,
		set + taintedB:                                      provider.Inadmissible,
		set + "flavor b doesn't match node affinity":        provider.Inadmissible,
		set + "resource memory unavailable in ClusterQueue": provider.Inadmissible,
		"LocalQueue q doesn't exist":                        provider.Inadmissible,
	} {
		if got := Verdict("q", reason).Kind; got != want {
			t.Errorf("%s: got %s, want %s", reason, got, want)
		}
	}
}
