package jobrun

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/podscale/podscale/autoscaler/internal/job"
	"github.com/podscale/podscale/autoscaler/internal/pass"
	"github.com/podscale/podscale/internal/pause"
	"github.com/podscale/podscale/provider"
)

const (
	// trustFor is how long a running driver is not read again while its watch reports nothing.
	trustFor = 10 * time.Second
	// stuckAfter is how long after its deadline a terminating driver counts as gone, as on a machine that was lost.
	stuckAfter = 15 * time.Second
)

// drivers knows the state of one job's drivers. Whether one exists is asked of the back end itself. The watch only says
// when to ask, why a driver is pending, and what became of one that has gone.
type drivers struct {
	Config
	changed func()

	mu sync.Mutex
	// watched has each driver's last state by its instance, and events counts the changes.
	watched map[string]provider.Event
	events  int

	// last is what get has last read, and when.
	last       provider.Node
	lastAt     time.Time
	lastEvents int
}

func (d *drivers) watch(ctx context.Context, ref provider.JobRef) {
	for delay := time.Duration(0); pause.On(ctx, d.Clock, delay); delay = pass.RetryPause {
		// A failure that lasts also shows in the runner's own calls.
		_ = d.Provider.WatchDrivers(ctx, ref, func(event provider.Event) {
			d.remember(event)
			d.changed()
		})
	}
}

func (d *drivers) remember(event provider.Event) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.events++
	if d.watched == nil {
		d.watched = map[string]provider.Event{}
	}
	instance := event.Node.Tags[provider.TagInstance]
	// The first state with an exit code tells best whether the process ended by itself.
	if before := d.watched[instance].Node; before.ExitCode != nil {
		event.Node = before
	}
	if !event.Synced {
		d.watched[instance] = event
	}
}

func (d *drivers) seen(instance string) (_ provider.Node, events int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.watched[instance].Node, d.events
}

func (d *drivers) anyRuns() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, event := range d.watched {
		if !event.Deleted && event.Node.State == provider.Running {
			return true
		}
	}
	return false
}

// get returns the driver of a job's current attempt. If that is gone, it returns its last known state.
func (d *drivers) get(ctx context.Context, j job.Job) (_ provider.Node, isGone bool, _ error) {
	attempt := j.Current()
	_, events := d.seen(attempt.Instance)
	isSteady := d.last.Tags[provider.TagInstance] == attempt.Instance && d.last.State == provider.Running
	if isSteady && attempt.Outcome == nil && events == d.lastEvents && d.Clock.Since(d.lastAt) < trustFor {
		return d.last, false, nil
	}
	driver, err := d.Provider.GetDriver(ctx, j.DriverRef(len(j.Attempts)))
	if err != nil && !errors.Is(err, provider.ErrNotFound) {
		return driver, false, err
	}
	d.last = driver
	d.lastAt = d.Clock.Now()
	d.lastEvents = events

	watched, _ := d.seen(attempt.Instance)
	isGone = driver.Tags[provider.TagInstance] != attempt.Instance
	switch {
	case watched.ExitCode != nil:
		driver = watched
	case isGone:
		driver = provider.Node{ID: attempt.Node, State: provider.Terminating, Fault: watched.Fault}
		driver.Tags = map[string]string{provider.TagQueue: watched.Tags[provider.TagQueue]}
	case driver.InQueue() && watched.InQueue(),
		driver.State == provider.Pending && driver.Fault == nil && !watched.InQueue() &&
			!job.HasTag(watched, provider.TagHeld):
		driver.Fault = watched.Fault
	}
	return driver, isGone || isStuck(driver, j.ReadAt), nil
}

func isStuck(driver provider.Node, now time.Time) bool {
	return driver.State == provider.Terminating && !driver.Deadline.IsZero() && now.Sub(driver.Deadline) > stuckAfter
}
