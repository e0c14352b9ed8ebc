package autoscaler

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/podscale/podscale/autoscaler/internal/record"
	"github.com/podscale/podscale/internal/pause"
	"github.com/podscale/podscale/provider"
)

// companionsLead is how long new nodes wait for the services that they may need. No longer: those may need the head.
const companionsLead = 30 * time.Second

// storedSettings returns a record's provider block. A bad record has none, and a reason of its own.
func (c *Cluster) storedSettings(r record.Record) []byte {
	file, err := c.parseRecord(r)
	if err != nil {
		return nil
	}
	return file.Provider
}

func (c *Cluster) companions(ctx context.Context, settings []byte) ([]provider.Companion, error) {
	if len(settings) == 0 {
		return nil, nil
	}
	states, err := c.provider.Companions(ctx, settings)
	if errors.Is(err, provider.ErrUnsupported) {
		return nil, nil
	}
	return states, err
}

// addCompanions asks the provider, since an autoscaler's loop has no use for them.
func (c *Cluster) addCompanions(ctx context.Context, r record.Record, status *Status) {
	states, err := c.companions(ctx, c.storedSettings(r))
	if err != nil {
		status.Reasons = append(status.Reasons, Reason{Code: codeCompanion, Message: clip("the companions cannot be seen: " + err.Error())})
	}
	status.setCompanions(states)
}

func (s *Status) setCompanions(states []provider.Companion) {
	s.Companions, s.Reasons = states, slices.Clone(s.Reasons)
	for _, state := range states {
		if state.Message != "" {
			s.Reasons = append(s.Reasons, Reason{Code: codeCompanion, Message: describeCompanion(state)})
		}
	}
}

func describeCompanion(state provider.Companion) string {
	text := fmt.Sprintf("companion %s is %s", state.Name, state.Condition)
	if state.Condition == provider.CompanionFailed {
		text = fmt.Sprintf("companion %s has failed", state.Name)
	}
	return clip(strings.TrimSuffix(text+": "+state.Message, ": "))
}

// leadCompanions gives those that have an address a start on the nodes.
func (c *Cluster) leadCompanions(ctx context.Context, settings []byte) {
	ctx, cancel := context.WithTimeout(ctx, companionsLead)
	defer cancel()
	for told := false; ; told = true {
		states, _ := c.companions(ctx, settings)
		i := slices.IndexFunc(states, func(s provider.Companion) bool { return s.Address != "" && s.Condition == provider.CompanionStarting })
		if i >= 0 && !told {
			c.log.Info("waiting for the companions that nodes may need")
		}
		if i < 0 || !pause.For(ctx, statusPoll) {
			return
		}
	}
}

// awaitCompanions waits until none is starting. changes are what this `up` did: an earlier failure of a job is not its own.
func (c *Cluster) awaitCompanions(ctx context.Context, settings []byte, changes []provider.Change) ([]provider.Companion, error) {
	said, restartsAtFirst := map[string]string{}, map[string]int{}
	for obstacles := []string{"the companions have not been seen"}; ; {
		states, err := c.companions(ctx, settings)
		if ctx.Err() != nil {
			return nil, timedOut(ctx, obstacles)
		} else if err != nil {
			return nil, err
		}
		obstacles = nil
		for _, state := range states {
			line := describeCompanion(state)
			if _, seen := restartsAtFirst[state.Name]; !seen {
				restartsAtFirst[state.Name] = state.Restarts
			}
			switch state.Condition {
			case provider.CompanionFailing: // one that crashed for want of the head gets another try
				if state.Restarts == 0 || state.Restarts > max(restartsAtFirst[state.Name], 1) {
					return nil, errors.New(line)
				}
				fallthrough
			case provider.CompanionStarting:
				obstacles = append(obstacles, line)
			case provider.CompanionFailed:
				if !slices.Contains(changes, provider.Change{Kind: state.Kind, Name: state.Object, Action: provider.Unchanged}) {
					return nil, errors.New(line)
				}
			}
			if said[state.Name] != line {
				said[state.Name] = line
				c.log.Info(line)
			}
		}
		if len(obstacles) == 0 {
			return states, nil
		}
		pause.For(ctx, 2*statusPoll)
	}
}
