package simulation

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/podscale/podscale/autoscaler"
	"github.com/podscale/podscale/autoscaler/internal/record"
	"github.com/podscale/podscale/provider"
)

// settleLimit allows for the longest back-off, and for a leader that is stuck in a launch.
const settleLimit = 12 * time.Minute

// checkThatItSettles first leaves the cluster to itself, and then scales it and takes it down.
func (s *storm) checkThatItSettles() {
	s.awaitNothingWrong("commands have not ended", func() string {
		for _, p := range s.processes {
			if time.Now().Before(p.host.pausedUntil) || time.Now().Before(p.plugin.pausedUntil) {
				return p.name + " is paused"
			}
		}
		if s.commands > 0 || time.Now().Before(s.lastArrival) || time.Now().Before(s.outageUntil) {
			return fmt.Sprint(s.commands, " commands run, or requests are on their way")
		}
		return ""
	})
	if s.hasLimits {
		s.checkThatItEnds()
		return
	}
	if s.jobFile != nil {
		s.checkThatJobsEnd()
	}
	var r record.Record
	s.locked(func() { r = s.cluster.checker.record() })
	if r.Closing {
		s.mustRun(downCommand())
	}
	if r.Closing || r.File == "" {
		s.awaitNothingWrong("LEFT BEHIND", s.leftovers)
		s.mustRun(upCommand(s.files[0]))
	}
	s.awaitNothingWrong("NOT SETTLED", s.unsettled)
	s.mustRun(scaleCommand(autoscaler.Exactly(3), autoscaler.Between(0, 2), false))
	s.awaitNothingWrong("NOT SETTLED after a scale call", s.unsettled)
	s.mustRun(downCommand())
	s.locked(func() {
		if left := s.leftovers(); left != "" && s.broken == "" {
			s.fail("LEFT BEHIND: %s", left)
		}
	})
}

func (s *storm) mustRun(c command) {
	if s.isBroken() {
		return
	}
	err := s.runCommand(c)
	// A leader that is stuck may not have given way yet.
	for began := time.Now(); errors.Is(err, context.DeadlineExceeded) && time.Since(began) < settleLimit; {
		err = s.runCommand(c)
	}
	if err != nil {
		s.locked(func() { s.fail("`%s` fails after the storm: %v", c.name, err) })
	}
}

// awaitNothingWrong waits until a check, which runs under the mutex, has found nothing for a few seconds.
func (s *storm) awaitNothingWrong(what string, wrong func() string) {
	const period, steadyFor = 700*time.Millisecond + 1, 3 * time.Second
	began := time.Now()
	for lastWrong := began; time.Since(lastWrong) < steadyFor && !s.isBroken(); time.Sleep(period) {
		s.locked(func() {
			problem := wrong()
			if problem == "" {
				return
			}
			lastWrong = time.Now()
			if time.Since(began) > settleLimit {
				s.fail("%s: %s", what, problem)
			}
		})
	}
}

// unsettled says how the cluster differs from what its record asks for, or returns "".
func (s *storm) unsettled() string {
	c := s.cluster
	r := c.checker.record()
	managed := c.podsWhere(func(p *pod) bool { return p.Alive() && !p.isManual() })
	for _, name := range []string{"a", "b"} {
		pin, pinned := r.Pins[name]
		if !pinned {
			pin = record.Pin{Max: maximums[name]}
		}
		all := c.podsWhere(func(p *pod) bool { return p.Type() == name && p.State == provider.Running })
		own := slices.DeleteFunc(slices.Clone(all), (*pod).isManual)
		if len(all) < min(pin.Min, maximums[allWorkers]-len(managed)+len(all)) || len(own) > pin.Max {
			return fmt.Sprintf("%d of type %s run, and the limits are %+v", len(all), name, pin)
		}
	}
	heads := 0
	for _, p := range managed {
		switch {
		case p.Role() == provider.Head:
			heads++
		case p.State != provider.Running || !strings.Contains(r.File, imageOf(p.template)):
			return p.ID + " is pending, or is not of the record's file"
		}
	}
	generation := fmt.Sprintf(`"generation":%d,`, r.Generation)
	switch {
	case s.hasRay && heads != 1:
		return fmt.Sprint("there are ", heads, " heads")
	case len(managed)-heads > maximums[allWorkers]:
		return fmt.Sprint("there are ", len(managed)-heads, " workers")
	case c.lockedBy == nil || c.lockedBy.dead:
		return "nobody leads"
	case c.lockedBy.wedgedIn == "" && !strings.Contains(string(c.status), generation):
		return "the status is missing or old"
	}
	return ""
}

func (s *storm) leftovers() string {
	c := s.cluster
	if c.record != nil || len(c.pods)+len(c.objects) > 0 {
		return fmt.Sprintf("the record (%t), %d pods and %d objects", c.record != nil, len(c.pods), len(c.objects))
	}
	return ""
}
