package simulation

import (
	"strconv"
	"testing"
	"time"
	"unsafe"

	"k8s.io/utils/clock"
)

// program is the host or the plugin of a process, as far as time goes. It is that program's clock.
type program struct {
	clock.RealClock // This supplies Tick and Sleep, which podscale does not use.
	*process
	pausedUntil time.Time
}

// awaitAwake blocks while the program is paused. It always takes a moment, in which every other goroutine that can run
// goes on until it waits. So what the caller reads next does not depend on Go's scheduler.
func (p *program) awaitAwake() {
	time.Sleep(time.Nanosecond)
	for left := p.pauseLeft(); left > 0; left = p.pauseLeft() {
		time.Sleep(left)
	}
}

// pauseLeft returns how long a goroutine has yet to wait for the end of the pause. Each wakes at a time of its own.
func (p *program) pauseLeft() time.Duration {
	p.Lock()
	defer p.Unlock()
	left := time.Until(p.pausedUntil)
	if left <= 0 {
		return 0
	}
	return left + p.dice(p.name, "wake").between(0, 5*time.Millisecond)
}

// monotonic is the reading of Go's monotonic clock, which stands still while the machine sleeps.
func (p *program) monotonic() time.Duration { return time.Since(p.began) - p.slept }

func (p *program) Now() time.Time {
	p.awaitAwake()
	p.Lock()
	defer p.Unlock()
	return withReadings(time.Now().Add(p.clockError), p.monotonic())
}

func (p *program) Since(t time.Time) time.Duration { return p.Now().Sub(t) }

func (p *program) After(span time.Duration) <-chan time.Time { return p.NewTimer(span).C() }

func (p *program) NewTimer(span time.Duration) clock.Timer {
	t := &timer{program: p, fired: make(chan time.Time, 1)}
	t.run = func() { t.fired <- time.Time{} }
	t.Reset(span)
	return t
}

func (p *program) AfterFunc(span time.Duration, run func()) clock.Timer {
	t := &timer{program: p, run: run}
	t.Reset(span)
	return t
}

// timer fires a little late, and not during a pause.
type timer struct {
	program *program
	fired   chan time.Time
	run     func()
	// due is by the monotonic clock, and underlying is nil unless the timer is running.
	due        time.Duration
	underlying *time.Timer
}

func (t *timer) C() <-chan time.Time { return t.fired }

func (t *timer) Reset(span time.Duration) bool {
	wasRunning := t.Stop()
	p := t.program
	p.Lock()
	defer p.Unlock()
	span = max(span, 0) + p.dice(p.name, strconv.Itoa(int(span))).between(0, time.Millisecond)
	t.due = p.monotonic() + span
	t.underlying = time.AfterFunc(span, t.fire)
	return wasRunning
}

func (t *timer) fire() {
	p := t.program
	left := p.pauseLeft()
	p.Lock()
	left = max(left, t.due-p.monotonic())
	isDue := t.underlying != nil && left <= 0
	if isDue {
		t.underlying = nil
	} else if t.underlying != nil {
		t.underlying.Reset(left)
	}
	p.Unlock()
	if isDue {
		t.run()
	}
}

func (t *timer) Stop() bool {
	t.program.Lock()
	defer t.program.Unlock()
	wasRunning := t.underlying != nil
	if wasRunning {
		t.underlying.Stop()
		t.underlying = nil
	}
	return wasRunning
}

// withReadings returns a time whose wall and monotonic readings have drifted apart, as they do on a real machine.
// Package time has no way to make one, so this fills in its struct. The next test checks the layout.
func withReadings(wall time.Time, monotonic time.Duration) time.Time {
	const hasMonotonic, secondsFrom1885To1970 = 1 << 63, 2682288000
	seconds := uint64(wall.Unix() + secondsFrom1885To1970)
	fields := struct {
		wall     uint64
		ext      int64
		location *time.Location
	}{hasMonotonic | seconds<<30 | uint64(wall.Nanosecond()), int64(monotonic), time.UTC}
	return *(*time.Time)(unsafe.Pointer(&fields))
}

func TestASimulatedTimeHasAWallAndAMonotonicReading(t *testing.T) {
	wall := time.Date(2030, 1, 2, 3, 4, 5, 6, time.UTC)
	before, after := withReadings(wall, time.Second), withReadings(wall.Add(time.Hour), 3*time.Second)
	if !before.Round(0).Equal(wall) || after.Sub(before) != 2*time.Second || after.Round(0).Sub(wall) != time.Hour {
		t.Errorf("got %v and %v", before, after)
	}
}
