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
	// implicitPrefix marks the resources of which every node implicitly has 1. Ray Serve uses them to spread
	// replicas.
	implicitPrefix = "node:__internal_implicit_resource_"
	// headResource is a resource that only the head has.
	headResource = "node:__internal_head__"
	// floorSource names the demand that comes from Ray's request_resources call.
	floorSource = "request_resources"
)

// insideGroup matches the names of resources that a placement group has reserved. Work that waits for those needs no
// new node.
var insideGroup = regexp.MustCompile(`_group_(\d+_)?[0-9a-f]{36}$`)

// snapshotOf converts the GCS's view of the cluster to a snapshot.
func snapshotOf(state *gcs.State) framework.Snapshot {
	snapshot := framework.Snapshot{Demand: plan.Demand{Known: true, Everywhere: plan.Resources{}}}
	for _, raylet := range state.GetRaylets() {
		snapshot.Processes = append(snapshot.Processes, processOf(raylet))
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

func processOf(raylet *gcs.Raylet) framework.Process {
	return framework.Process{
		Handle: string(raylet.Id),
		Node:   raylet.Instance,
		IP:     raylet.Ip,
		Member: plan.Member{
			Total:     raylet.Total,
			Available: available(raylet),
			Labels:    raylet.Labels,
			Groups:    raylet.GroupLabels,
			Busy:      raylet.Status != gcs.Raylet_IDLE,
			IdleFor:   time.Duration(raylet.IdleMs) * time.Millisecond,
			Closing:   raylet.Status == gcs.Raylet_DRAINING,
			Dead:      raylet.Status == gcs.Raylet_DEAD,
		},
	}
}

// available returns a raylet's free resources, with an explicit 0 for those that are used up, which Ray omits.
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
			terms = append(terms, plan.Term{
				Key:    term.Key,
				Not:    term.Operator == gcs.Term_NOT_IN,
				Values: slices.Sorted(slices.Values(term.Values)),
			})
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

// gangsOf converts pending placement groups to gangs. It merges equal groups into one gang with a count, because a
// tuning run can have thousands.
func gangsOf(groups []*gcs.PlacementGroup) []plan.Gang {
	var gangs []plan.Gang
	index := map[string]int{}
	for _, group := range groups {
		gang := plan.Gang{Count: 1}
		for _, alternative := range group.Alternatives {
			gang.Alternatives = append(gang.Alternatives, bundlesOf(alternative.Bundles))
		}
		if len(gang.Alternatives) == 0 { // Older versions of Ray do not send alternatives.
			gang.Alternatives = [][]plan.Request{bundlesOf(group.Bundles)}
		}
		key := fmt.Sprint(gang.Alternatives)
		if i, seen := index[key]; seen {
			gangs[i].Count++
			continue
		}
		index[key] = len(gangs)
		gangs = append(gangs, gang)
	}
	return gangs
}

// bundlesOf converts the bundles of one placement group to requests. The bundles of a STRICT_PACK group become one
// large bundle. PACK and SPREAD are only preferences, so they add no constraint.
func bundlesOf(bundles []*gcs.Bundle) []plan.Request {
	var requests []plan.Request
	together := plan.Request{Resources: plan.Resources{}}
	for _, bundle := range bundles {
		request := requestOf(bundle, 1)
		if slices.ContainsFunc(bundle.Placement, func(p *gcs.Placement) bool { return p.Together != nil }) {
			for name, amount := range request.Resources {
				together.Resources[name] += amount
			}
			together.Count = 1
			if len(request.Selectors) > 0 {
				// The combined bundle has one selector, with the terms of every bundle's first selector.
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
