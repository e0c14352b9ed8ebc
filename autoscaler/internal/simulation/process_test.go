package simulation

import (
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/podscale/podscale/internal/election"
	"github.com/podscale/podscale/provider"
)

// process is one run of podscale: a host and its plugin, on a machine of their own.
// Its methods are called under the world's mutex, unless they say otherwise.
type process struct {
	*world
	name         string
	host, plugin *program
	client       *client
	// ctx ends with interrupt, which is Ctrl-C, and when the process is killed.
	ctx       context.Context
	interrupt context.CancelFunc
	// dead says that the process has exited or was killed. Its goroutines may still be returning, to no effect.
	dead  bool
	ended signal

	// slept is how long the machine has slept, and clockError is how far its wall clock is off.
	slept, clockError time.Duration
	// clockSetBackAt is when the wall clock last went back, and sleepsUntil is the end of the last sleep.
	clockSetBackAt, sleepsUntil time.Time
	// wedgedIn names the call in which the process hangs, or is "log".
	wedgedIn string
	mayWedge bool
	// askedUsageAt is when a head has last told the process what uses it.
	askedUsageAt time.Time
}

func (w *world) startProcess(role, cluster string) *process {
	p := &process{world: w, name: fmt.Sprint(role, len(w.processes))}
	p.host, p.plugin = &program{process: p}, &program{process: p}
	p.ctx, p.interrupt = context.WithCancel(context.Background())
	p.client = newClient(p, w.cluster(cluster))
	w.processes = append(w.processes, p)
	return p
}

func (p *process) exit() {
	p.dead = true
	p.interrupt()
	p.client.stop()
	p.ended.fire()
}

// crash is kill -9. A plugin that outlives its host releases the lock, once its last writes have had time to arrive.
func (p *process) crash(d dice) {
	held, c := p.client.guard.Held(), p.client.cluster
	p.exit()
	if held.Holder == "" || d.IntN(2) == 0 {
		return
	}
	p.after(d.between(time.Second, 2*time.Second), func() {
		if c.lock.Holder == held.Holder && c.lock.Term == held.Term {
			c.storeLock(provider.Lock{Term: held.Term}, nil)
		}
	})
}

// pause stops the host, the plugin or both, as SIGSTOP does, or puts their machine to sleep.
func (p *process) pause(d dice) {
	now := time.Now()
	if now.Before(p.host.pausedUntil) || now.Before(p.plugin.pausedUntil) {
		return
	}
	span := d.between(0, pick(d, time.Second, 8*time.Second, 25*time.Second, 50*time.Second))
	kind := pick(d, "host", "plugin", "both", "both", "sleep", "sleep")
	// A sleep is invisible to every clock if the wall clock has just gone back by as much. The manual says so.
	if kind == "sleep" && now.Sub(p.clockSetBackAt) < election.Duration {
		kind = "both"
	}
	p.note("%s pauses for %s (%s)", p.name, span, kind)
	if kind != "plugin" {
		p.host.pausedUntil = now.Add(span)
	}
	if kind != "host" {
		p.plugin.pausedUntil = now.Add(span)
	}
	if kind == "sleep" {
		p.slept += span
		p.sleepsUntil = now.Add(span)
	}
}

// setClock moves the wall clock, as a person or NTP does.
func (p *process) setClock(d dice) {
	if time.Now().Before(p.sleepsUntil.Add(election.Duration)) {
		return
	}
	most := pick(d, 3*time.Second, time.Minute, 2*time.Hour)
	p.setClockError(d.between(-most, most))
}

func (p *process) setClockError(off time.Duration) {
	if off < p.clockError {
		p.clockSetBackAt = time.Now()
	}
	p.clockError = off
}

// logger returns the process's log. It takes no lock, since synctest's clock stops while a goroutine waits for one.
func (p *process) logger() *logrus.Logger {
	log := &logrus.Logger{Out: io.Discard, Formatter: logFormatter{p}, Level: logrus.InfoLevel}
	log.SetNoLock()
	return log
}

// logFormatter traces a log entry, or blocks if nobody reads the process's log.
type logFormatter struct{ *process }

func (f logFormatter) Format(entry *logrus.Entry) ([]byte, error) {
	var blocked <-chan struct{}
	f.locked(func() {
		if f.wedgedIn == "log" && !f.dead {
			blocked = f.ended.next()
		}
		if f.trace != nil && !f.dead {
			fmt.Fprintf(f.trace, "%13.9f   %s logs: %s\n", time.Since(f.began).Seconds(), f.name,
				strings.TrimSpace(entry.Message))
		}
	})
	if blocked != nil {
		<-blocked
	}
	return nil, nil
}
