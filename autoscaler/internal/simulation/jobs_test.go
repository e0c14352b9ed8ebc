package simulation

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/podscale/podscale/autoscaler"
	"github.com/podscale/podscale/autoscaler/internal/job"
	"github.com/podscale/podscale/autoscaler/jobs"
	"github.com/podscale/podscale/provider"
)

// This file has the storm's jobs, and their invariants: at most once, always a result, and no pod left.

// jobChecker is called under the world's mutex. A nil one checks nothing.
type jobChecker struct {
	*world
	// starts counts the runs of each job's command, and codes has those with which they have exited by themselves.
	starts map[provider.JobRef]int
	codes  map[provider.DriverRef]int
}

func (k *jobChecker) commandStarted(d *driver) {
	if k == nil {
		return
	}
	ref := d.ref.JobRef
	k.note("the command of %s starts", d.ID)
	k.starts[ref]++
	for _, other := range k.drivers {
		if other.ref.JobRef == ref && other.runs() {
			k.fail("RAN TWICE: %s starts while %s runs", d.ID, other.ID)
		}
	}
	if stored, err := k.storedJob(ref); err == nil {
		j, _ := job.Decode(stored.read())
		if k.starts[ref] > min(len(j.Attempts), j.Retries+1) {
			k.fail("RAN TWICE: %s is run %d of a job with %d attempts", d.ID, k.starts[ref], len(j.Attempts))
		}
	}
}

func (k *jobChecker) commandExited(d *driver, code int) {
	if k != nil {
		k.note("the command of %s exits with %d", d.ID, code)
		k.codes[d.ref] = code
	}
}

func (k *jobChecker) jobSwapped(storedBefore, stored provider.JobRecord) {
	if k == nil {
		return
	}
	before, _ := job.Decode(storedBefore)
	j, _ := job.Decode(stored)
	switch {
	case j.Outcome == nil && before.Outcome == nil:
	case before.Outcome != nil && (j.Outcome == nil || j.Outcome.Message != before.Outcome.Message):
		k.fail("WRONG RESULT: the result of job %s has changed", j.Name)
	case j.Current() != nil:
		k.fail("WRONG RESULT: job %s has ended before its attempt", j.Name)
	case before.Outcome == nil:
		k.endings["job "+string(j.Outcome.Reason)]++
		code, hasExited := k.codes[j.DriverRef(len(j.Attempts))]
		if j.Outcome.Reason == job.Exited && (!hasExited || code != *j.Outcome.ExitCode) {
			k.fail("WRONG RESULT: job %s has a code that is not its command's: %s", j.Name, j.Outcome.Message)
		}
	}
}

// jobFaults are like stormFaults.
var jobFaults = map[fault]func(*storm, dice) string{
	"driver evicted": onDriver(func(s *storm, d *driver) {
		d.Fault = &provider.Fault{Kind: provider.Evicted}
		s.deleteDriver(d)
	}),
	"driver deleted": onDriver((*storm).deleteDriver),
	"driver out of memory": onDriver(func(s *storm, d *driver) {
		if d.runs() {
			s.exitDriver(d, 137, &provider.Fault{Kind: provider.OutOfMemory})
		}
	}),
	"job's head crashed": func(s *storm, d dice) string {
		c := s.clusters[pick(d, slices.Sorted(maps.Keys(s.clusters))...)]
		for _, head := range c.podsWhere(func(p *pod) bool { return p.Alive() && p.Role() == provider.Head }) {
			c.crashPod(head)
			return head.ID
		}
		return ""
	},
}

func onDriver(strike func(*storm, *driver)) func(*storm, dice) string {
	return func(s *storm, d dice) string {
		existing := slices.DeleteFunc(slices.Clone(s.drivers), func(d *driver) bool { return d.gone })
		if len(existing) == 0 {
			return ""
		}
		hit := pick(d, existing...)
		strike(s, hit)
		return hit.ID
	}
}

// addJobActions adds to a storm the commands that run, cancel and delete jobs, and the faults that strike those.
func (s *storm) addJobActions(add func(int, func(dice))) (always func(dice)) {
	for _, f := range slices.Sorted(maps.Keys(jobFaults)) {
		add(2, func(d dice) {
			if who := jobFaults[f](s, d); who != "" {
				s.count(f, who)
			}
		})
	}
	// Few names are used, so that they are also refused, and used again.
	name := func(d dice) string { return fmt.Sprint("j", d.IntN(6)) }
	add(2, func(d dice) {
		name := name(d)
		s.startCommands([]command{s.jobsCommand("cancel", func(ctx context.Context, c *jobs.Client, _ *process) error {
			_, err := c.Cancel(ctx, name)
			return err
		})}, d)
	})
	add(2, func(d dice) {
		name := name(d)
		s.startCommands([]command{s.jobsCommand("delete", func(ctx context.Context, c *jobs.Client, _ *process) error {
			return c.Delete(ctx, name)
		})}, d)
	})
	return func(d dice) {
		request := jobs.Request{Name: name(d), Command: []string{"work"}, Retries: new(pick(d, 0, 0, 2))}
		request.Deadline = pick(d, 0, 0, 10*time.Second)
		request.StartTimeout = 2 * time.Minute
		request.On = "c"
		if d.IntN(3) == 0 {
			request.On = ""
			request.File = s.jobFile
			request.Keep = pick(d, 0, 0, 5*time.Second)
		}
		s.startCommands([]command{s.runJobCommand(request, d.IntN(2) == 0)}, d)
	}
}

func (s *storm) runJobCommand(request jobs.Request, follows bool) command {
	return s.jobsCommand("run", func(ctx context.Context, c *jobs.Client, p *process) error {
		_, err := c.Submit(ctx, request)
		if err != nil || !follows {
			return err
		}
		var output bytes.Buffer
		_, err = c.Follow(ctx, request.Name, &output)
		s.locked(func() { s.checkOutput(output.String(), p) })
		return err
	})
}

// checkOutput fails unless each attempt's lines count up from 1.
func (s *storm) checkOutput(output string, by *process) {
	var lastAttempt, lastLine int
	for text := range strings.Lines(output) {
		var attempt, line int
		_, _ = fmt.Sscan(text, &attempt, &line)
		if (attempt != lastAttempt || line != lastLine+1) && (attempt <= lastAttempt || line != 1) {
			s.fail("WRONG LOG: %s has printed %q", by.name, output)
		}
		lastAttempt, lastLine = attempt, line
	}
}

// jobsCommand is a command whose process has a plugin for each cluster that it opens.
func (s *storm) jobsCommand(name string, do func(context.Context, *jobs.Client, *process) error) command {
	return command{name, nil, func(ctx context.Context, c *autoscaler.Cluster) error {
		p := c.Provider().(*client).process
		connect := func(_ context.Context, cluster string) (opened provider.Provider, _ error) {
			s.locked(func() { opened = furtherClient{newClient(p, s.world.cluster(cluster))} })
			return opened, nil
		}
		client, err := jobs.New(ctx, connect, p.logger())
		if err != nil {
			return err
		}
		return errors.Join(do(ctx, client, p), client.Close())
	}}
}

// furtherClient is a plugin whose process outlasts it.
type furtherClient struct{ *client }

func (c furtherClient) Close() error {
	c.locked(c.stop)
	return nil
}

// keepOwnAutoscaler is the Deployment of a job's own cluster, which goes with its record.
func (s *storm) keepOwnAutoscaler(c *cluster) {
	s.running.Go(func() {
		for isUp := true; isUp && s.ctx.Err() == nil; s.locked(func() { isUp = c.record != nil }) {
			time.Sleep(s.dice(c.name, "start").between(1, 4*time.Second))
			s.runAutoscaler(c.name, false)
		}
	})
}

// checkThatJobsEnd first leaves the jobs to their autoscalers, and then looks at each as a user would.
func (s *storm) checkThatJobsEnd() {
	s.awaitNothingWrong("NO RESULT", func() string {
		for _, name := range slices.Sorted(maps.Keys(s.jobs)) {
			j, _ := job.Decode(s.jobs[name].read())
			c := s.world.cluster(j.Cluster)
			isListed := c.record != nil && notesOf(*c.record).Jobs[j.ID] != ""
			hasAutoscaler := c.hasAutoscaler || c == s.cluster && !c.checker.record().Closing
			if j.Outcome == nil && isListed && hasAutoscaler {
				return "job " + name + " has not ended: " + j.Waiting
			}
		}
		return ""
	})
	s.awaitNothingWrong("POD LEFT", s.jobPods)
	var names []string
	s.locked(func() { names = slices.Sorted(maps.Keys(s.jobs)) })
	for _, name := range names {
		s.mustRun(s.jobsCommand("wait", func(ctx context.Context, c *jobs.Client, _ *process) error {
			_, err := c.Wait(ctx, name)
			return err
		}))
	}
	s.awaitNothingWrong("POD LEFT", s.jobPods)
}

// jobPods names a pod that a job has left, or returns "". A `down` that was cut short leaves its cluster as it is.
func (s *storm) jobPods() string {
	for _, d := range s.drivers {
		isOnShared := s.admitted[d.ref.JobRef] == s.cluster.incarnation()
		if !d.gone && (!isOnShared || !s.cluster.checker.record().Closing) {
			return d.ID
		}
	}
	for _, name := range slices.Sorted(maps.Keys(s.clusters)) {
		if c := s.clusters[name]; c != s.cluster && len(c.pods) > 0 {
			return c.pods[0].ID + " of cluster " + name
		}
	}
	return ""
}
