package ray

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/podscale/podscale/autoscaler/internal/framework"
	"github.com/podscale/podscale/autoscaler/internal/framework/ray/gcs"
	"github.com/podscale/podscale/autoscaler/internal/plan"
)

const (
	// implicitPrefix starts the resources of which every node has 1. Serve spreads replicas with them.
	implicitPrefix = "node:__internal_implicit_resource_"
	floorSource    = "request_resources"
)

// insideGroup matches the resources of a placement group. Work that waits for them needs no new node.
var insideGroup = regexp.MustCompile(`_group_(\d+_)?[0-9a-f]{36}$`)

func snapshotOf(state *gcs.State) framework.Snapshot {
	snapshot := framework.Snapshot{Demand: plan.Demand{Known: true, Everywhere: plan.Resources{}}}
	for _, raylet := range state.GetRaylets() {
		snapshot.Processes = append(snapshot.Processes, framework.Process{Handle: string(raylet.Id), Node: raylet.Instance, IP: raylet.Ip, Member: plan.Member{
			Total: raylet.Total, Available: available(raylet), Labels: raylet.Labels, Groups: raylet.GroupLabels,
			Busy: raylet.Status != gcs.Raylet_IDLE, IdleFor: time.Duration(raylet.IdleMs) * time.Millisecond,
			Closing: raylet.Status == gcs.Raylet_DRAINING, Dead: raylet.Status == gcs.Raylet_DEAD,
		}})
	}
	demand := &snapshot.Demand
	for _, counted := range state.GetWaiting() {
		request := requestOf(counted.GetBundle(), int(counted.Count))
		if !slices.ContainsFunc(slices.Collect(maps.Keys(request.Resources)), insideGroup.MatchString) {
			demand.Waiting = append(demand.Waiting, request)
		}
		for name := range request.Resources {
			if strings.HasPrefix(name, implicitPrefix) {
				demand.Everywhere[name] = 1
			}
		}
	}
	demand.Gangs = gangsOf(state.GetGroups())
	for _, floor := range state.GetFloors() {
		var requests []plan.Request
		for _, counted := range floor.Bundles {
			requests = append(requests, requestOf(counted.GetBundle(), int(counted.Count)))
		}
		demand.Floors = append(demand.Floors, plan.Floor{Source: floorSource, Requests: requests})
	}
	return snapshot
}

// available spells out what is used up, which Ray leaves out.
func available(raylet *gcs.Raylet) plan.Resources {
	free := make(plan.Resources, len(raylet.Total))
	for name := range raylet.Total {
		free[name] = raylet.Available[name]
	}
	return free
}

func requestOf(bundle *gcs.Bundle, count int) plan.Request {
	request := plan.Request{Resources: bundle.GetResources(), Count: count}
	for _, selector := range bundle.GetSelectors() {
		var terms plan.Selector
		for _, term := range selector.Terms {
			terms = append(terms, plan.Term{Key: term.Key, Not: term.Operator == gcs.Term_NOT_IN, Values: slices.Sorted(slices.Values(term.Values))})
		}
		if len(terms) > 0 {
			request.Selectors = append(request.Selectors, terms)
		}
	}
	for _, placement := range bundle.GetPlacement() {
		request.Apart = cmp.Or(placement.GetApart().GetName(), request.Apart)
	}
	return request
}

// gangsOf counts equal groups together, since a tuning run has thousands.
func gangsOf(groups []*gcs.PlacementGroup) []plan.Gang {
	var gangs []plan.Gang
	index := map[string]int{}
	for _, group := range groups {
		gang := plan.Gang{Count: 1}
		for _, alternative := range group.Alternatives {
			gang.Alternatives = append(gang.Alternatives, bundlesOf(alternative.Bundles))
		}
		if len(gang.Alternatives) == 0 { // from a Ray that has no alternatives
			gang.Alternatives = [][]plan.Request{bundlesOf(group.Bundles)}
		}
		key := fmt.Sprint(gang.Alternatives)
		if i, seen := index[key]; seen {
			gangs[i].Count++
			continue
		}
		index[key], gangs = len(gangs), append(gangs, gang)
	}
	return gangs
}

// bundlesOf makes STRICT_PACK one large bundle. PACK and SPREAD are only wishes, so they bind nothing.
func bundlesOf(bundles []*gcs.Bundle) []plan.Request {
	var requests []plan.Request
	together := plan.Request{Resources: plan.Resources{}}
	for _, bundle := range bundles {
		request := requestOf(bundle, 1)
		if slices.ContainsFunc(bundle.Placement, func(p *gcs.Placement) bool { return p.Together != nil }) {
			for name, amount := range request.Resources {
				together.Resources[name] += amount
			}
			if together.Count = 1; len(request.Selectors) > 0 {
				together.Selectors = []plan.Selector{slices.Concat(append(together.Selectors, request.Selectors[0])...)}
			}
			continue
		}
		if last := len(requests) - 1; last >= 0 && plan.Describe(requests[last]) == plan.Describe(request) {
			requests[last].Count++
		} else {
			requests = append(requests, request)
		}
	}
	if together.Count > 0 {
		requests = append(requests, together)
	}
	return requests
}
