// Package soak runs real autoscalers through a seeded storm of faults, and checks podscale's promises from a watch of its own.
package soak

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/podscale/podscale/test/sandbox"
)

func TestMain(m *testing.M) { sandbox.Main(m) }

var (
	seeds = flag.String("seeds", "", "the `seeds`, with commas; with none, the short form runs")
	storm = flag.Duration("storm", 15*time.Second, "how long each storm lasts")
	bin   = flag.String("bin", "", "a `folder` with the programs to try, in place of this checkout's")

	must, unless = sandbox.Must, sandbox.Unless

	// calm is held by those who set up or check, and keeps another seed from restarting the API server.
	calm sync.RWMutex
)

func TestPlainPods(t *testing.T) { soak(t, plainPods, sandbox.ControlPlane(t)) }

func TestDask(t *testing.T) {
	if *seeds == "" {
		t.Skip("only `make soak` has the time for it")
	}
	soak(t, realDask, sandbox.Node(t, nil))
}

func soak(t *testing.T, setting setting, box *sandbox.Sandbox) {
	for text := range strings.SplitSeq(*seeds, ",") {
		seed, err := strconv.ParseUint("0"+text, 10, 64)
		must(t, err)
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			t.Parallel()
			var w *world
			inCalm(func() { w = newWorld(t, box, setting, seed) })
			w.rage(rand.New(rand.NewPCG(seed, 0)), *storm)
			inCalm(func() {
				w.settle()
				w.checkWork()
				w.down()
			})
			t.Log(w.tally())
		})
	}
}

func inCalm(do func()) {
	calm.RLock()
	defer calm.RUnlock()
	do()
}
