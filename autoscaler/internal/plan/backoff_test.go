package plan

import (
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/podscale/podscale/provider"
)

func TestDemandThatWaitsForABackoffIsWantedAndAtMaximumOnlyPastTheLimits(t *testing.T) {
	for cpus, want := range map[int]string{
		7:   "launch small 2; wanted 2 and 5; quota",
		100: "launch small 2; wanted 2 and 10; quota at-maximum",
	} {
		p := Make(Input{
			Types: []Type{
				newType("small", oneCPU, between(0, 2), priority(1)),
				newType("cpu", oneCPU, between(0, 10)),
			},
			MaxWorkers:   99,
			LaunchBudget: math.MaxInt,
			Now:          noon,
			Demand:       floor(cpus, oneCPU),
			Backoff:      map[string]Backoff{"cpu": Backoff{}.After(Reason{Code: Quota}, noon, noon)},
		})
		got := fmt.Sprintf("%s; wanted %d and %d;", summary(p), p.Tallies["small"].Wanted, p.Tallies["cpu"].Wanted)
		for _, reason := range p.Reasons {
			if reason.Source != "" {
				got += " " + string(reason.Code)
			}
		}
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestBackoffDoublesOnRepeatsButNotForNodesThatFailedTogether(t *testing.T) {
	for code, want := range map[Code]string{
		Code(provider.Preempted): "[0s 5s 10s 20s 40s 1m20s 2m40s 5m0s]",
		Code(provider.ImagePull): "[5s 10s 20s 40s 1m20s 2m40s 5m0s 5m0s]",
		Quota:                    "[5s 10s 20s 30s 30s 30s 30s 30s]",
	} {
		var b Backoff
		var waits []time.Duration
		for now := noon; len(waits) < 8; now = b.Until.Add(time.Second) {
			began := now.Add(-time.Millisecond)
			b = b.After(Reason{Code: code}, began, now).After(Reason{Code: code}, began, now)
			waits = append(waits, b.Until.Sub(now))
		}
		if got := fmt.Sprint(waits); got != want {
			t.Errorf("%s: got %s, want %s", code, got, want)
		}
		if later := b.Until.Add(time.Hour); b.After(Reason{Code: code}, later, later).Strikes != 1 {
			t.Errorf("%s: an hour later it is still a repeat", code)
		}
	}
}

func TestABackoffFromAClockThatIsAheadLastsNoLongerThanItShould(t *testing.T) {
	now := time.Unix(10_000, 0)
	for ahead, left := range map[time.Duration]time.Duration{time.Hour: time.Minute, -time.Second: 59 * time.Second} {
		stored := Backoff{Last: now.Add(ahead), Until: now.Add(ahead + time.Minute)}
		if got := stored.OnClock(now).Until.Sub(now); got != left {
			t.Errorf("stored %s ahead: %s are left, want %s", ahead, got, left)
		}
	}
}
