package controller

import (
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/podscale/podscale/autoscaler/internal/pass"
	"github.com/podscale/podscale/autoscaler/internal/pass/passtest"
	"github.com/podscale/podscale/autoscaler/internal/record"
	"github.com/podscale/podscale/provider"
)

func (f *fixture) leader() string {
	leader, err := f.backend.Leader(f.t.Context())
	must(f.t, err)
	return leader
}

func TestALeaderThatIsStuckInAPassGivesWayAndShowsNoSignOfLife(t *testing.T) {
	withCluster(t, func(t *testing.T, f *fixture) {
		unblock := make(chan struct{})
		defer close(unblock)
		var signs atomic.Int32
		f.config.Hooks.Alive = func() { signs.Add(1) }
		var blocks atomic.Bool
		f.config.Hooks.Decision = func(provider.Notice) {
			if blocks.Load() {
				<-unblock
			}
		}
		f.start()
		f.config.Holder = "autoscaler/standby"
		f.config.Hooks = Hooks{}
		f.start()
		time.Sleep(time.Minute)
		passtest.Equal(t, "there were signs of life", signs.Load() > 0, true)

		blocks.Store(true)
		f.request(1)
		time.Sleep(passLimit/2 + watchdogTick)
		signs.Store(0)
		passtest.Equal(t, "the leader while it is only slow", f.leader(), "autoscaler/x")
		f.request(3)
		passtest.Equal(t, "workers", f.workersAfter(passLimit/2), 3)
		passtest.Equal(t, "the leader", f.leader(), "autoscaler/standby")
		passtest.Equal(t, "signs of life since", signs.Load(), 0)
	})
}

func TestALaunchThatHangsEndsTheTermAndGetsMoreTimeInTheNext(t *testing.T) {
	withCluster(t, func(t *testing.T, f *fixture) {
		f.start()
		f.backend.stalled.Store(true)
		f.request(1)
		limit := pass.WriteLimit(1)
		time.Sleep(limit + 2*watchdogTick)
		passtest.Equal(t, "the leader", f.leader(), "")
		passtest.Equal(t, "the warning", strings.Contains(f.log.LastEntry().Message, "a launch has not finished"), true)
		time.Sleep(giveWayFor + limit + limit/2)
		passtest.Equal(t, "the leader of the next term", f.leader(), "autoscaler/x")
		f.backend.stalled.Store(false)
		passtest.Equal(t, "workers", f.workersAfter(limit), 1)
	})
}

func TestAStandbyKeepsOnlyTheLatestRecord(t *testing.T) {
	withCluster(t, func(t *testing.T, f *fixture) {
		f.start()
		f.config.Holder = "autoscaler/standby"
		f.start()
		heap := func() int64 {
			var stats runtime.MemStats
			runtime.GC()
			runtime.ReadMemStats(&stats)
			return int64(stats.HeapAlloc)
		}
		const size, changes = 100 << 10, 100
		before := heap()
		for i := range changes {
			f.update(func(r *record.Record) { r.AutoscalerImage = strings.Repeat("x", size+i) })
		}
		if growth := heap() - before; growth > size*changes/4 {
			t.Errorf("the heap has grown by %d KiB", growth>>10)
		}
	})
}
