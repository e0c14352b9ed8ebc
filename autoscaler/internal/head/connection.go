package head

import (
	"context"
	"reflect"
	"sync/atomic"
	"time"

	"k8s.io/utils/clock"

	"github.com/podscale/podscale/autoscaler/internal/framework"
	"github.com/podscale/podscale/autoscaler/internal/pass"
	"github.com/podscale/podscale/internal/pause"
)

const (
	// The head is polled every pollPeriod. Its answers grow with the cluster, so after a slow answer the next poll
	// waits pollDelayFactor times as long as that took, up to longestPollDelay.
	pollPeriod       = 100 * time.Millisecond
	pollDelayFactor  = 10
	longestPollDelay = 5 * time.Second
	// In a cluster with fewer processes than smallCluster, a slow answer means a busy or a distant head and not a
	// costly call, so polling hardly slows down.
	smallCluster = 100
	pollTimeout  = time.Minute
	// shortCallTimeout bounds a report, which delays the next poll, and the one poll of a preview.
	shortCallTimeout = 5 * time.Second
	// reportPeriod spaces the reports to the framework.
	reportPeriod = time.Second
)

// connection is the session with one head.
type connection struct {
	headID  string
	session framework.Session
	clock   clock.Clock
	// lifetime ends when the connection is closed, and ends its tasks.
	lifetime context.Context
	close    context.CancelFunc
	// report is what the poll task should tell the framework next.
	report atomic.Pointer[framework.Report]
	// capacity is what the poll task should tell the framework about the cluster's limits.
	capacity atomic.Pointer[framework.Capacity]
	// contact is used on the controller's goroutine only.
	contact pass.Contact
}

func newConnection(headID string, session framework.Session, clock clock.Clock) *connection {
	c := &connection{headID: headID, session: session, clock: clock, contact: pass.Contact{Session: session}}
	c.lifetime, c.close = context.WithCancel(context.Background())
	return c
}

// task returns a task that also ends when the connection is closed.
func (c *connection) task(run func(context.Context, func(pass.Result))) pass.Task {
	return pass.Task{Run: func(ctx context.Context, send func(pass.Result)) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		stop := context.AfterFunc(c.lifetime, cancel)
		defer stop()
		run(ctx, send)
	}}
}

// poll asks the head for its snapshot again and again, and sends it each report that has changed.
func (c *connection) poll(ctx context.Context, send func(pass.Result)) {
	defer c.session.Close()
	var reported *framework.Report
	var reportedAt time.Time
	for {
		began := c.clock.Now()
		snapshot, err := c.observe(ctx)
		delay := pollDelay(c.clock.Since(began), len(snapshot.Processes), err)
		if err == nil {
			// This comes first, so that a program that starts as soon as the head is ready finds the capacity there.
			c.sendCapacity(ctx)
		}
		send(func(p *pass.Pass) { setSnapshot(&c.contact, snapshot, err, p.Now) })

		report := c.report.Load()
		if err == nil && c.clock.Since(reportedAt) > reportPeriod && !reflect.DeepEqual(report, reported) {
			reportedAt = c.clock.Now()
			if err := c.sendReport(ctx, *report); err == nil {
				reported = report
			}
		}
		if !pause.On(ctx, c.clock, delay) {
			return
		}
	}
}

func (c *connection) observe(ctx context.Context) (framework.Snapshot, error) {
	ctx, cancel := context.WithTimeout(ctx, pollTimeout)
	defer cancel()
	return c.session.Observe(ctx)
}

func (c *connection) sendCapacity(ctx context.Context) {
	reporter, wanted := c.session.(framework.CapacityReporter)
	if !wanted {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, shortCallTimeout)
	defer cancel()
	_ = reporter.ReportCapacity(ctx, *c.capacity.Load()) // The next poll tries again.
}

func (c *connection) sendReport(ctx context.Context, report framework.Report) error {
	ctx, cancel := context.WithTimeout(ctx, shortCallTimeout)
	defer cancel()
	return c.session.Report(ctx, report)
}

// pollDelay returns how long to wait after a poll that took some time and found some processes.
func pollDelay(took time.Duration, processes int, err error) time.Duration {
	if err != nil {
		return pass.RetryPause / 2
	}
	longest := longestPollDelay
	if processes < smallCluster {
		longest = 2 * pollPeriod
	}
	return min(max(pollPeriod, pollDelayFactor*took), longest)
}

func setSnapshot(contact *pass.Contact, snapshot framework.Snapshot, err error, now time.Time) {
	contact.LastSnapshot = snapshot
	contact.Err = err
	if err == nil {
		contact.FirstResponse = pass.Earliest(contact.FirstResponse, now)
		contact.LastResponse = now
	}
}
