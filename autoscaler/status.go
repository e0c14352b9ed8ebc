package autoscaler

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/podscale/podscale/autoscaler/internal/plan"
	"github.com/podscale/podscale/autoscaler/internal/record"
	"github.com/podscale/podscale/internal/holder"
	"github.com/podscale/podscale/internal/pause"
	"github.com/podscale/podscale/provider"
)

// Status is a cluster's nodes and demand, and why anything that was asked for is not there.
type Status struct {
	Cluster   string `json:"cluster"`
	Framework string `json:"framework"`
	// Generation counts the changes to the cluster's file and the scale calls that this status reflects.
	Generation int `json:"generation"`
	// Leader holds the cluster's lock: an autoscaler, or a scale call for as long as it lasts.
	Leader string `json:"leader,omitempty"`
	// Autoscaling says that the leader is an autoscaler.
	Autoscaling bool `json:"autoscaling"`
	// Settled says that nothing is left to launch or remove at this moment.
	Settled bool `json:"settled"`

	Head    *HeadStatus  `json:"head,omitempty"`
	Types   []TypeStatus `json:"types"`
	Demand  []Demand     `json:"demand,omitempty"`
	Reasons []Reason     `json:"reasons,omitempty"`
	// Companions is filled in by [Cluster.Status] and [Cluster.Up] only.
	Companions []provider.Companion `json:"companions,omitempty"`
	// Losses are the latest nodes that went without being asked to, oldest first.
	Losses []Loss `json:"losses,omitempty"`
}

// HeadStatus describes the head of a cluster that has one in its file.
type HeadStatus struct {
	// ID and State are empty while there is no head.
	ID    string         `json:"id,omitempty"`
	Type  string         `json:"type"`
	State provider.State `json:"state,omitempty"`
	// Ready says that the framework on it answers.
	Ready   bool     `json:"ready"`
	Setback *Setback `json:"setback,omitempty"`
}

// TypeStatus counts the workers of one type. A multi-host slice is one worker.
type TypeStatus struct {
	Name string `json:"name"`
	Min  int    `json:"min"`
	Max  int    `json:"max"`
	// Pinned says that Min and Max come from a scale call.
	Pinned bool `json:"pinned"`

	Wanted  int `json:"wanted"`
	Pending int `json:"pending"`
	// Running includes Idle.
	Running  int `json:"running"`
	Idle     int `json:"idle"`
	Draining int `json:"draining"`

	Setback *Setback `json:"setback,omitempty"`
}

// Setback is the latest failure of a node type.
type Setback struct {
	Code    string `json:"code"`
	Message string `json:"message"`
	// Count is the number in a row.
	Count int       `json:"count"`
	At    time.Time `json:"at"`
	// Until is when the type may be launched again.
	Until time.Time `json:"until"`
}

// Demand is a number of equal things that are asked for.
type Demand struct {
	// Source says who asks, such as "tasks and actors" or "request".
	Source string `json:"source"`
	// Shape describes one of them.
	Shape string `json:"shape"`
	Count int    `json:"count"`
}

// Reason says in a sentence why something is not as it was asked for.
type Reason struct {
	// Code classifies the reason; the manual lists the codes.
	Code    string `json:"code"`
	Type    string `json:"type,omitempty"`
	Message string `json:"message"`
	// Source is the [Demand.Source] of demand that is not met, if this is about such.
	Source string `json:"source,omitempty"`
}

func (r Reason) String() string {
	if r.Type == "" || r.Source != "" {
		return r.Message
	}
	return r.Type + ": " + r.Message
}

// Loss is a node that went without being asked to.
type Loss struct {
	Node    string    `json:"node"`
	Type    string    `json:"type"`
	Code    string    `json:"code"`
	Message string    `json:"message"`
	At      time.Time `json:"at"`
}

// Codes of reasons that are not the planner's.
const (
	codeNoAutoscaler = "no-autoscaler"
	codeUnreachable  = "unreachable"
	codeHeadChanged  = "head-changed"
	codeBadRecord    = "bad-record"
	codeNotice       = "notice"
	codeClosing      = "closing"
	codeDenied       = "denied"
	codeCompanion    = "companion"
)

// Type returns the status of a node type. It is zero if there is no such type.
func (s Status) Type(name string) TypeStatus {
	if i := slices.IndexFunc(s.Types, func(t TypeStatus) bool { return t.Name == name }); i >= 0 {
		return s.Types[i]
	}
	return TypeStatus{}
}

func (s Status) reason(matches func(Reason) bool) (Reason, bool) {
	if i := slices.IndexFunc(s.Reasons, matches); i >= 0 {
		return s.Reasons[i], true
	}
	return Reason{}, false
}

// Status returns what the cluster's autoscaler last reported, or, where there is none, looks for itself.
func (c *Cluster) Status(ctx context.Context) (Status, error) {
	r, err := record.Read(ctx, c.provider)
	if err != nil {
		return Status{}, err
	}
	status, err := c.statusOfNodes(ctx, r)
	if err == nil && !r.Closing {
		c.addCompanions(ctx, r, &status)
	}
	return status, err
}

func (c *Cluster) statusOfNodes(ctx context.Context, r record.Record) (_ Status, err error) {
	var stored Status
	var leader string
	// A leader stores its status once a period, so one that is behind is given time to catch up.
	for began := time.Now(); ; {
		stored, leader, err = c.storedStatus(ctx)
		if err != nil || leader != "" && stored.Leader == leader && stored.Generation >= r.Generation && !r.Closing {
			return stored, err
		}
		if !holder.IsAutoscaler(leader) || r.Closing || time.Since(began) > 2*statusPeriod || !pause.For(ctx, statusPoll) {
			break
		}
	}
	status, planned, err := newLoop(c, leader, nil).look(ctx, r, stored)
	switch {
	case err != nil:
	case r.Closing:
		status.Reasons = []Reason{{Code: codeClosing, Message: "the cluster is being taken down; `podscale down` finishes that if it was cut short"}}
	case leader == "":
		status.Reasons = append(status.Reasons, undone(status, planned)...)
	}
	return status, err
}

func (c *Cluster) storedStatus(ctx context.Context) (stored Status, leader string, err error) {
	if leader, err = c.provider.Leader(ctx); err != nil {
		return stored, "", err
	}
	data, err := c.provider.ReadStatus(ctx)
	_ = json.Unmarshal(data, &stored) // one that is absent or damaged is worked out anew
	return stored, leader, err
}

// undone says what an autoscaler would do now, if there were one.
func undone(status Status, planned plan.Plan) []Reason {
	var chores []string
	if status.Head != nil && status.Head.ID == "" {
		chores = append(chores, "starts a head")
	}
	for _, t := range status.Types {
		if missing := t.Wanted - t.Running - t.Pending; missing > 0 {
			chores = append(chores, fmt.Sprintf("launches %d more of type %s", missing, t.Name))
		}
	}
	if n := len(planned.Drains) + len(planned.Terminations); n > 0 {
		chores = append(chores, fmt.Sprintf("removes %d that are idle, surplus or dead", n))
	}
	if len(chores) == 0 {
		return nil
	}
	return []Reason{{Code: codeNoAutoscaler, Message: "no autoscaler is running, so nothing " + strings.Join(chores, " or ") + "; start one with `podscale autoscale`"}}
}
