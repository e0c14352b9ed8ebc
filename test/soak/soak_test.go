// Package soak runs real autoscalers through a storm: a seeded, random sequence of faults and scale calls.
// It checks podscale's guarantees with a watch of its own.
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
	seeds     = flag.String("seeds", "", "the `seeds`, with commas; with none, the short form runs")
	stormSpan = flag.Duration("storm", 15*time.Second, "how long each storm lasts")
	bin       = flag.String("bin", "", "a `folder` with the programs to try, in place of this checkout's")

	must, unless = sandbox.Must, sandbox.Unless

	// serverUp is read-locked while a seed sets up or checks its cluster, so that no other seed restarts the shared
	// API server meanwhile.
	serverUp sync.RWMutex
	// starting lets one cluster start at a time. On two slow cores, two Ray heads miss Ray's own time limits.
	starting sync.Mutex
)

func TestPlainPods(t *testing.T) { soak(t, plainPods, sandbox.ControlPlane(t)) }

func TestDask(t *testing.T) { soakOnNode(t, realDask) }

func TestRay(t *testing.T) { soakOnNode(t, realRay) }

func soakOnNode(t *testing.T, scenario scenario) {
	if *seeds == "" {
		t.Skip("only `make soak` has the time for it")
	}
	soak(t, scenario, sandbox.Node(t, nil))
}

func soak(t *testing.T, scenario scenario, box *sandbox.Sandbox) {
	for text := range strings.SplitSeq(*seeds, ",") {
		seed, err := strconv.ParseUint("0"+text, 10, 64)
		must(t, err)
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			t.Parallel()
			var c *cluster
			withServerUp(func() {
				starting.Lock()
				defer starting.Unlock()
				c = newCluster(t, box, scenario, seed)
			})
			c.runStorm(rand.New(rand.NewPCG(seed, 0)), *stormSpan)
			withServerUp(func() {
				c.settle()
				c.checkWork()
				c.down()
			})
			t.Log(c.tally())
		})
	}
}

func withServerUp(do func()) {
	serverUp.RLock()
	defer serverUp.RUnlock()
	do()
}
