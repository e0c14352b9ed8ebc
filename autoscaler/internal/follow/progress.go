package follow

import (
	"regexp"
	"sync"
	"time"

	"github.com/sirupsen/logrus"
	"k8s.io/utils/clock"

	"github.com/podscale/podscale/autoscaler/internal/controller"
	"github.com/podscale/podscale/autoscaler/internal/plan"
	"github.com/podscale/podscale/autoscaler/internal/report"
	"github.com/podscale/podscale/autoscaler/internal/tracker"
	"github.com/podscale/podscale/provider"
)

// progressPeriod spaces the lines about counts, which change with every pod.
const progressPeriod = time.Second

// progress logs what is new in each status.
type progress struct {
	log   *logrus.Logger
	clock clock.WithDelayedExecution
	// holder is the name under which this process may lead.
	holder string

	mu sync.Mutex
	// pending is the status that the timer will log.
	pending *report.Status
	timer   clock.Timer
	// lastLines has the line that was last logged about each node type.
	lastLines map[string]string
	// lastReasons has the reasons of the last logged status, with only the causes of their messages.
	lastReasons map[report.Reason]bool
}

func newProgress(config controller.Config) *progress {
	return &progress{log: config.Log, clock: config.Clock, holder: config.Holder, lastLines: map[string]string{}}
}

// show has a status logged within progressPeriod, unless a newer one arrives first.
func (p *progress) show(status report.Status) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.pending = &status
	if p.timer == nil {
		p.timer = p.clock.AfterFunc(progressPeriod, p.flush)
	}
}

// line is a line for the log.
type line struct {
	level logrus.Level
	text  string
}

// flush logs the pending status at once. It does so without the lock, so that a log that blocks does not hold up show.
func (p *progress) flush() {
	for _, l := range p.takeLines() {
		p.log.Log(l.level, l.text)
	}
}

// takeLines returns what is new in the pending status.
func (p *progress) takeLines() []line {
	p.mu.Lock()
	defer p.mu.Unlock()
	status := p.pending
	if status == nil {
		return nil
	}
	p.timer.Stop()
	p.pending = nil
	p.timer = nil
	var lines []line
	if head := status.Head; head != nil {
		lines = p.typeLines(head.Type, describeHead(*head), head.ID == "")
	}
	for _, t := range status.Types {
		lines = append(lines, p.typeLines(t.Name, describeType(t), t.Wanted+t.Running+t.Draining == 0)...)
	}
	return append(lines, p.reasonLines(*status)...)
}

// typeLines returns a type's line if it has changed. A type that has no nodes is mentioned only once it has had some.
func (p *progress) typeLines(name, text string, empty bool) []line {
	last := p.lastLines[name]
	if text == last || empty && last == "" {
		return nil
	}
	p.lastLines[name] = text
	return []line{{logrus.InfoLevel, text}}
}

// reasonLines returns a reason when it first appears, and not each time that a count in its message changes.
func (p *progress) reasonLines(status report.Status) []line {
	var lines []line
	current := map[report.Reason]bool{}
	for _, reason := range status.Reasons {
		key := report.Reason{Code: reason.Code, Type: reason.Type, Source: reason.Source, Message: causeOf(reason)}
		if !p.lastReasons[key] && !current[key] {
			lines = append(lines, line{levelOf(reason, status.Leader == p.holder), reason.String()})
		}
		current[key] = true
	}
	p.lastReasons = current
	return lines
}

// countsAndIDs matches the words of a message that change while its cause stays the same.
var countsAndIDs = regexp.MustCompile(`such as \S+|\S*\d\S*|\bnodes?\b`)

// causeOf tells apart the causes that share a code. For a waiting pod, the telling one often comes after the first.
func causeOf(reason report.Reason) string {
	kind := provider.FaultKind(reason.Code)
	if kind != provider.Unschedulable && kind != provider.Creating && kind != provider.Queued {
		return ""
	}
	return countsAndIDs.ReplaceAllString(reason.Message, "")
}

func levelOf(reason report.Reason, leading bool) logrus.Level {
	code := plan.Code(reason.Code)
	if leading && reason.Source == "" && tracker.IsRefusedLaunch(code) {
		return logrus.DebugLevel // This process's controller has logged the back-off already.
	}
	switch code {
	case plan.Retrying:
		return logrus.DebugLevel
	case plan.Paced, plan.Starting, plan.AwaitingHead, plan.AtMaximum, plan.Busy, plan.DrainRefused, plan.Recovering,
		plan.Code(provider.Queued):
		return logrus.InfoLevel
	}
	return logrus.WarnLevel
}
