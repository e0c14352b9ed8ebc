package controller

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/podscale/podscale/autoscaler/internal/evidence"
	"github.com/podscale/podscale/autoscaler/internal/job"
	"github.com/podscale/podscale/autoscaler/internal/jobrun"
	"github.com/podscale/podscale/autoscaler/internal/pass"
	"github.com/podscale/podscale/autoscaler/internal/plan"
	"github.com/podscale/podscale/autoscaler/internal/report"
	"github.com/podscale/podscale/autoscaler/internal/tracker"
	"github.com/podscale/podscale/internal/holder"
	"github.com/podscale/podscale/provider"
)

// mostTroubles bounds what a job's result says of the cluster's workers.
const mostTroubles = 5

// lastingFailures are the reasons for which a head fails that more time does not mend, as it may a lack of machines.
var lastingFailures = []plan.Code{
	plan.LaunchFailed, plan.Exited, plan.NeverJoined,
	plan.Code(provider.Crash), plan.Code(provider.OutOfMemory), plan.Code(provider.ImagePull),
}

// newJobsStep returns the step that runs jobs. A call does not, since it may stop at any moment.
func newJobsStep(config Config, reporter *report.Reporter, archive *evidence.Archive) pass.Step {
	runsJobs, ok := config.Provider.(job.Provider)
	if !ok || !holder.IsAutoscaler(config.Holder) {
		return noStep{}
	}
	return jobrun.NewStep(jobrun.Config{
		Provider: runsJobs,
		Clock:    config.Clock,
		Log:      config.Log,
		Describe: func(p *pass.Pass) jobrun.Cluster { return describeForJobs(p, reporter.Last()) },
		HeadLog: func(ctx context.Context, id string) (string, bool) {
			entries, err := archive.Read(ctx)
			if i := slices.IndexFunc(entries, func(e evidence.Entry) bool { return e.Node == id }); i >= 0 {
				return entries[i].Log, true
			}
			return "", err != nil
		},
	})
}

func describeForJobs(p *pass.Pass, status report.Status) jobrun.Cluster {
	cluster := jobrun.Cluster{Spec: p.Spec, Losses: status.Losses, Readiness: readiness(p, status), Cost: p.Cost}
	for _, node := range p.Nodes {
		if node.Role() == provider.Head {
			cluster.Heads = append(cluster.Heads, node)
		}
	}
	if p.Contact != nil {
		cluster.AnsweredAt = p.Contact.LastResponse
	}
	for _, reason := range status.Reasons {
		if reason.Type != p.Spec.File.HeadType && !reason.IsPassing() {
			cluster.Troubles = append(cluster.Troubles, reason.String())
		}
	}
	for _, loss := range slices.Backward(status.Losses) {
		if loss.Type != p.Spec.File.HeadType {
			cluster.Troubles = append(cluster.Troubles, fmt.Sprintf("worker %s was lost: %s", loss.Node, loss.Message))
		}
	}
	cluster.Troubles = cluster.Troubles[:min(len(cluster.Troubles), mostTroubles)]
	return cluster
}

// readiness does not rely on the status alone, which may be that of an earlier pass.
func readiness(p *pass.Pass, status report.Status) jobrun.Readiness {
	var r jobrun.Readiness
	if p.Head != nil && p.Head.Alive() && p.Head.ID != p.Record.ReplaceHead {
		r.Head = p.Head.ID
	}
	r.HeadToFollow = tracker.HeadToFollow(p)
	r.HeadQueued = p.Head != nil && p.Head.InQueue()
	if p.Gang.HasDriver {
		r.Gang = p.Gang.Name
		r.GangSize = p.Gang.Size
		r.GangQueue = p.Head.Tags[provider.TagQueue]
	}
	conditions, head := status.Conditions, status.Head
	switch {
	case conditions == nil:
		r.NotReady = "the autoscaler is starting"
		return r
	case conditions.Blocked != "":
		r.NotReady = conditions.Blocked
	case head != nil && (!head.Ready || head.ID != r.Head):
		r.NotReady = "the head is starting"
		for _, reason := range status.Reasons {
			if reason.Type == head.Type && !reason.IsPassing() {
				r.NotReady = "the head is not ready: " + reason.Message
			}
		}
	}
	if len(conditions.Starting) > 0 {
		r.NoMinimum = "the min_workers of " + strings.Join(conditions.Starting, " and ") + " are starting"
	}
	switch failed := conditions.HeadFailed; {
	case failed == nil:
	case failed.RetryAt.IsZero():
		r.HeadFailure = failed.Message
		r.Failures = math.MaxInt
	case slices.Contains(lastingFailures, plan.Code(head.Setback.Code)):
		r.HeadFailure = failed.Message
		r.Failures = head.Setback.Count
	}
	return r
}
