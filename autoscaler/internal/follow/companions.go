package follow

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sirupsen/logrus"
	"k8s.io/utils/clock"

	"github.com/podscale/podscale/autoscaler/internal/pass"
	"github.com/podscale/podscale/internal/pause"
	"github.com/podscale/podscale/provider"
)

// servicesTimeout bounds the wait before the nodes start, because a companion may itself be waiting for the head.
const servicesTimeout = 30 * time.Second

// Companions reads, and waits for, the workloads that run beside a cluster's nodes.
type Companions struct {
	Provider provider.Companions
	// Settings is the provider block of the cluster's file.
	Settings []byte
	Log      logrus.FieldLogger
	Clock    clock.Clock
}

// States says how each companion is doing. A provider that does not support companions has none.
func (c Companions) States(ctx context.Context) ([]provider.Companion, error) {
	if len(c.Settings) == 0 {
		return nil, nil
	}
	states, err := c.Provider.Companions(ctx, c.Settings)
	if errors.Is(err, provider.ErrUnsupported) {
		return nil, nil
	}
	return states, err
}

// AwaitServices waits a while for the companions that have an address, since nodes may connect to them as they start.
func (c Companions) AwaitServices(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, servicesTimeout)
	defer cancel()
	isStarting := func(s provider.Companion) bool {
		return s.Address != "" && s.Condition == provider.CompanionStarting
	}
	for first := true; ; first = false {
		states, _ := c.States(ctx) // AwaitAll reports an error that lasts.
		if !slices.ContainsFunc(states, isStarting) {
			return
		}
		if first {
			c.Log.Info("waiting for the companions that nodes may need")
		}
		if !pause.On(ctx, c.Clock, StatusPoll) {
			return
		}
	}
}

// AwaitAll waits until no companion is starting, and fails if one cannot start. changes are what the bootstrap did.
func (c Companions) AwaitAll(ctx context.Context, changes []provider.Change) ([]provider.Companion, error) {
	lastLines := map[string]string{}
	firstRestarts := map[string]int{}
	obstacles := []string{"the companions have not been seen"}
	for {
		states, err := c.States(ctx)
		if ctx.Err() != nil {
			return nil, TimedOut(ctx, obstacles)
		}
		if err != nil {
			return nil, err
		}
		obstacles = nil
		for _, state := range states {
			line := DescribeCompanion(state)
			if _, seen := firstRestarts[state.Name]; !seen {
				firstRestarts[state.Name] = state.Restarts
			}
			if cannotStart(state, firstRestarts[state.Name], changes) {
				return nil, errors.New(line)
			}
			if state.Condition == provider.CompanionStarting || state.Condition == provider.CompanionFailing {
				obstacles = append(obstacles, line)
			}
			if lastLines[state.Name] != line {
				lastLines[state.Name] = line
				c.Log.Info(line)
			}
		}
		if len(obstacles) == 0 {
			return states, nil
		}
		pause.On(ctx, c.Clock, 2*StatusPoll)
	}
}

// cannotStart reports whether a companion's state fails the wait. firstRestarts is its count when the wait began.
func cannotStart(state provider.Companion, firstRestarts int, changes []provider.Change) bool {
	switch state.Condition {
	case provider.CompanionFailing:
		// One that has crashed may have lacked only the head, so it gets another try now that the head is ready.
		return state.Restarts == 0 || state.Restarts > max(firstRestarts, 1)
	case provider.CompanionFailed:
		// A job that this bootstrap left unchanged failed in an earlier run.
		unchanged := provider.Change{Kind: state.Kind, Name: state.Object, Action: provider.Unchanged}
		return !slices.Contains(changes, unchanged)
	}
	return false
}

// DescribeCompanion says in one line how a companion is doing.
func DescribeCompanion(state provider.Companion) string {
	text := fmt.Sprintf("companion %s is %s", state.Name, state.Condition)
	if state.Condition == provider.CompanionFailed {
		text = fmt.Sprintf("companion %s has failed", state.Name)
	}
	return pass.Clip(strings.TrimSuffix(text+": "+state.Message, ": "))
}
