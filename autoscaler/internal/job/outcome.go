package job

import (
	"cmp"
	"fmt"
	"strconv"
	"time"

	"github.com/podscale/podscale/provider"
)

// Reason says in a word why an attempt or a job has ended.
type Reason string

// The reasons. Only Exited is the command's own.
const (
	Exited       Reason = "exited"
	HeadLost     Reason = "head-lost"
	OutOfMemory  Reason = "out-of-memory"
	Evicted      Reason = "evicted"
	Preempted    Reason = "preempted"
	DriverLost   Reason = "driver-lost"
	Deadline     Reason = "deadline"
	StartFailed  Reason = "start-failed"
	StartTimeout Reason = "start-timeout"
	Cancel       Reason = "cancelled"
	ClusterEnded Reason = "cluster-ended"
)

// Outcome is how an attempt or a job has ended.
type Outcome struct {
	Reason  Reason `json:"reason"`
	Message string `json:"message"`
	// ExitCode is set only if the command has ended by itself, or by using too much memory.
	ExitCode *int `json:"exitCode,omitempty"`
}

// IsSuccess reports whether the command has exited with 0.
func (o Outcome) IsSuccess() bool { return o.Reason == Exited && o.ExitCode != nil && *o.ExitCode == 0 }

func (o Outcome) allowsRetry() bool {
	return o.Reason != Cancel && o.Reason != Deadline && o.Reason != StartTimeout && o.Reason != ClusterEnded
}

// HasTag reports whether a driver has one of the tags that say yes or no.
func HasTag(driver provider.Node, tag string) bool { return driver.Tags[tag] != "" }

// TimeTag returns the time in one of a driver's tags, or zero.
func TimeTag(driver provider.Node, tag string) time.Time {
	seconds, err := strconv.ParseUint(driver.Tags[tag], 10, 32)
	if err != nil {
		return time.Time{}
	}
	return time.Unix(int64(seconds), 0).UTC()
}

// OutcomeOf returns how an attempt has ended, given the last state of a driver that has exited or is gone.
func OutcomeOf(driver provider.Node) Outcome {
	fault := cmp.Or(driver.Fault, &provider.Fault{})
	code := driver.ExitCode
	// A process may answer a signal with any code, 0 included.
	endedByItself := code != nil && !HasTag(driver, provider.TagInterrupted)
	isDisrupted := fault.Kind == provider.Evicted || fault.Kind == provider.Preempted
	switch {
	case isDisrupted && (!endedByItself || *code != 0 || driver.State == provider.Exited):
		if fault.Kind == provider.Preempted && HasTag(driver, provider.TagQueue) {
			return Outcome{Reason: Preempted, Message: "the driver was preempted: " + fault.Message}
		}
		return Outcome{Reason: Evicted, Message: "the driver was evicted: " + fault.Message}
	case !endedByItself && driver.State != provider.Exited:
		return Outcome{Reason: DriverLost, Message: "the driver " + driver.ID + " was deleted"}
	case fault.Kind == provider.OutOfMemory && (code == nil || *code != 0):
		return Outcome{Reason: OutOfMemory, Message: "the driver ran out of memory: " + fault.Message, ExitCode: code}
	case code == nil || !HasTag(driver, provider.TagStarted):
		cause := cmp.Or(fault.Summary, fault.Message, "its process has ended")
		message := "the driver failed before it could start the command (" + cause + "); the job's log may say why"
		return Outcome{Reason: StartFailed, Message: message}
	}
	return Outcome{Reason: Exited, Message: fmt.Sprintf("the command exited with code %d", *code), ExitCode: code}
}

// clockGrain is added to each limit, because the back end tells its time in whole seconds.
const clockGrain = time.Second

// Stop returns why the job must end now, whatever its cluster and its driver do, or nil.
func (j Job) Stop() *Outcome {
	switch started := j.Started(); {
	case j.Cancel:
		return &Outcome{Reason: Cancel, Message: "the job was cancelled"}
	case j.Deadline > 0 && !started.IsZero() && j.ReadAt.Sub(started) >= j.Deadline+clockGrain:
		return &Outcome{Reason: Deadline, Message: fmt.Sprintf("the job passed its deadline of %s", j.Deadline)}
	case j.State() == Pending && j.startingFor() >= j.StartTimeout+clockGrain:
		cause := cmp.Or(j.Waiting, "no autoscaler has taken up the job")
		message := fmt.Sprintf("the command did not start within %s: %s", j.StartTimeout, cause)
		return &Outcome{Reason: StartTimeout, Message: message}
	}
	return nil
}

// startingFor returns how much of the job's present wait counts against its start timeout.
func (j Job) startingFor() time.Duration {
	waited := j.ReadAt.Sub(j.WaitingSince())
	switch {
	case !j.QueueIsUntimed:
		return waited
	case j.Queued:
		return 0
	}
	return min(waited, j.ReadAt.Sub(j.Admitted))
}

// SetQueued records whether the job waits in a queue.
func (j *Job) SetQueued(queued bool) {
	if j.Queued && !queued {
		j.Admitted = j.ReadAt
	}
	j.Queued = queued
}
