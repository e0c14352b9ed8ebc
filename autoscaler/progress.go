package autoscaler

import (
	"sync"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/podscale/podscale/autoscaler/internal/plan"
)

// progressPeriod spaces the lines about counts, which change with every pod.
const progressPeriod = time.Second

// progress logs what is new in each status.
type progress struct {
	log    *logrus.Logger
	holder string // the name under which this process may lead

	mu      sync.Mutex
	pending *Status
	timer   *time.Timer
	said    map[string]string
	reasons map[Reason]bool
}

func (c *Cluster) newProgress(holder string) *progress {
	return &progress{log: c.log, holder: holder, said: map[string]string{}}
}

func (p *progress) show(status Status) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.pending = &status; p.timer == nil {
		p.timer = time.AfterFunc(progressPeriod, p.flush)
	}
}

func (p *progress) flush() {
	p.mu.Lock()
	defer p.mu.Unlock()
	status := p.pending
	if status == nil {
		return
	}
	p.timer.Stop()
	p.pending, p.timer = nil, nil
	say := func(subject, line string, trivial bool) {
		if line != p.said[subject] && (!trivial || p.said[subject] != "") {
			p.said[subject] = line
			p.log.Info(line)
		}
	}
	if head := status.Head; head != nil {
		say(head.Type, describeHead(*head), head.ID == "")
	}
	for _, t := range status.Types {
		say(t.Name, describeType(t), t.Wanted+t.Running+t.Draining == 0)
	}
	// A reason is told when it begins, not each time that a count in it changes.
	current := map[Reason]bool{}
	for _, reason := range status.Reasons {
		key := Reason{Code: reason.Code, Type: reason.Type, Source: reason.Source}
		if !p.reasons[key] && !current[key] {
			p.log.Log(levelOf(reason, status.Leader == p.holder), reason.String())
		}
		current[key] = true
	}
	p.reasons = current
}

func levelOf(reason Reason, leading bool) logrus.Level {
	if leading && reason.Source == "" && refusedLaunch(plan.Code(reason.Code)) {
		return logrus.DebugLevel
	}
	switch plan.Code(reason.Code) {
	case plan.Retrying:
		return logrus.DebugLevel
	case plan.Paced, plan.AwaitingHead, plan.AtMaximum, plan.Busy, plan.DrainRefused:
		return logrus.InfoLevel
	}
	return logrus.WarnLevel
}
