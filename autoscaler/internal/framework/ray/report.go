package ray

import (
	"maps"
	"slices"

	"github.com/podscale/podscale/autoscaler/internal/framework"
	"github.com/podscale/podscale/autoscaler/internal/framework/ray/gcs"
	"github.com/podscale/podscale/autoscaler/internal/plan"
)

// reportOf converts a report to the message from which `ray status` shows pending nodes, failures and infeasible
// demand.
func reportOf(report framework.Report) *gcs.Report {
	message := &gcs.Report{}
	for _, node := range report.Pending {
		details := "starting"
		if node.Fault != nil {
			details = string(node.Fault.Kind) + ": " + node.Fault.Message
		}
		message.Pending = append(message.Pending, &gcs.PendingNode{
			NodeType: node.Type(),
			Instance: node.ID,
			Ip:       node.InternalIP,
			Details:  details,
		})
	}
	for _, name := range slices.Sorted(maps.Keys(report.Backoff)) {
		b := report.Backoff[name]
		message.Failed = append(message.Failed, &gcs.FailedLaunch{
			NodeType: name,
			Count:    1,
			Reason:   b.Message,
			Started:  b.Last.Unix(),
			Failed:   b.Last.Unix(),
		})
	}
	for _, request := range report.Infeasible.Waiting {
		message.Infeasible = append(message.Infeasible, bundleOf(request))
	}
	for _, gang := range report.Infeasible.Gangs {
		group := &gcs.PlacementGroup{}
		for _, request := range gang.Alternatives[0] {
			group.Bundles = append(group.Bundles, slices.Repeat([]*gcs.Bundle{bundleOf(request)}, request.Count)...)
		}
		message.InfeasibleGroups = append(message.InfeasibleGroups, group)
	}
	for _, floor := range report.Infeasible.Floors {
		if floor.Source != floorSource {
			continue
		}
		infeasible := &gcs.Floor{}
		for _, request := range floor.Requests {
			counted := &gcs.CountedBundle{Bundle: bundleOf(request), Count: int64(request.Count)}
			infeasible.Bundles = append(infeasible.Bundles, counted)
		}
		message.InfeasibleFloors = append(message.InfeasibleFloors, infeasible)
	}
	return message
}

// bundleOf converts one bundle of a request. It includes the selectors, because without them Ray would also treat
// feasible work with the same resources as infeasible.
func bundleOf(request plan.Request) *gcs.Bundle {
	bundle := &gcs.Bundle{Resources: request.Resources}
	for _, terms := range request.Selectors {
		selector := &gcs.Selector{}
		for _, term := range terms {
			operator := gcs.Term_IN
			if term.Not {
				operator = gcs.Term_NOT_IN
			}
			selector.Terms = append(selector.Terms, &gcs.Term{Key: term.Key, Operator: operator, Values: term.Values})
		}
		bundle.Selectors = append(bundle.Selectors, selector)
	}
	return bundle
}
