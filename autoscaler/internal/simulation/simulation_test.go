package simulation

import (
	"context"
	"flag"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"testing"
	"testing/cryptotest"
	"testing/synctest"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/providertest"
)

var (
	firstSeed    = flag.Uint64("seed", 1, "the first `seed`")
	seedCount    = flag.Uint64("seeds", 20, "how many seeds to run")
	mostFailures = flag.Int("failures", 10, "stop after so many seeds have failed")
	traced       = flag.Bool("trace-run", false, "print all that happens")
)

// simulate runs one seed.
func simulate(t *testing.T, seed uint64, files clusterFiles) (w *world) {
	var trace io.Writer
	if *traced {
		trace = os.Stdout
	}
	// podscale takes its request ids from crypto/rand, and nodes are ordered by those.
	cryptotest.SetGlobalRandom(t, seed)
	synctest.Test(t, func(*testing.T) {
		w = newWorld(seed, trace)
		w.run(files)
	})
	return w
}

func TestNoSeedBreaksAnInvariant(t *testing.T) {
	files := newClusterFiles(t)
	counts, endings := map[fault]int{}, map[string]int{}
	total, tasks, failures := 0, 0, 0
	for seed := *firstSeed; seed < *firstSeed+*seedCount; seed++ {
		w := simulate(t, seed, files)
		if w.broken != "" {
			t.Errorf("seed %d, %s\nreplay it with: make simulate SEED=%[1]d", seed, w.broken)
			failures++
		}
		if failures == *mostFailures {
			t.FailNow()
		}
		for f, count := range w.counts {
			counts[f] += count
			total += count
		}
		for code, count := range w.endings {
			endings[code] += count
		}
		tasks += w.cluster("c").ray.finished
	}
	summary := fmt.Sprintf("%d seeds, %d tasks, endings %v, %d faults:", *seedCount, tasks, endings, total)
	for _, f := range slices.Sorted(maps.Keys(counts)) {
		summary += fmt.Sprintf("\n%9d %s", counts[f], f)
	}
	t.Log(summary)
	kinds, jobs := len(greatestRates)+len(stormFaults)+len(jobFaults), endings["job exited"]
	if *seedCount >= 200 && (len(counts) < kinds || tasks == 0 || jobs == 0) {
		t.Errorf("%d of %d kinds of fault struck, and %d tasks and %d jobs ran", len(counts), kinds, tasks, jobs)
	}
}

func TestASeedReplaysExactly(t *testing.T) {
	files := newClusterFiles(t)
	histories := map[uint64]bool{}
	for seed := *firstSeed; seed <= *firstSeed+*seedCount/10; seed++ {
		first, second := simulate(t, seed, files).history.Sum64(), simulate(t, seed, files).history.Sum64()
		if first != second || histories[first] {
			t.Errorf("seed %d gave the history %x, and then %x", seed, first, second)
		}
		histories[first] = true
	}
}

func TestTheModelConforms(t *testing.T) {
	w := newWorld(1, nil)
	providertest.Suite{
		Open: func(_ context.Context, config provider.Config) (p provider.Provider, _ error) {
			w.locked(func() { p = w.startProcess("test", config.Cluster).client })
			return p, nil
		},
		Template: provider.Template{Type: "worker", Config: []byte("{}")},
	}.Run(t)
}
