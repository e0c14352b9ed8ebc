// Package report builds a cluster's status, and publishes it and the autoscaler's decisions.
package report

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/podscale/podscale/autoscaler/internal/cost"
	"github.com/podscale/podscale/autoscaler/internal/pass"
	"github.com/podscale/podscale/autoscaler/internal/tracker"
	"github.com/podscale/podscale/provider"
)

// Status is the status as the leader stores it, so its JSON is a stored format.
// Package autoscaler has the public form of these types, and documents their fields.
type Status struct {
	Cluster     string `json:"cluster"`
	Framework   string `json:"framework"`
	Generation  int    `json:"generation"`
	Leader      string `json:"leader,omitempty"`
	Autoscaling bool   `json:"autoscaling"`
	Settled     bool   `json:"settled"`
	// RunsJobs is false if the leader is a call, or an autoscaler from before there were jobs.
	RunsJobs bool `json:"runsJobs,omitempty"`
	// ReportedAt is when the status was stored. It is zero in one that an older podscale wrote.
	ReportedAt time.Time `json:"reportedAt,omitzero"`

	Head    *Head          `json:"head,omitempty"`
	Types   []Type         `json:"types"`
	Demand  []Demand       `json:"demand,omitempty"`
	Reasons []Reason       `json:"reasons,omitempty"`
	Losses  []tracker.Loss `json:"losses,omitempty"`
	// Usage is current only if the leader is an autoscaler. A call hands it on unchanged.
	Usage *pass.Usage   `json:"usage,omitempty"`
	Serve *pass.Serve   `json:"serve,omitempty"`
	Cost  *cost.Reading `json:"cost,omitempty"`

	// Conditions is nil only in a status that an older podscale wrote, and [Read] fills it in.
	Conditions *Conditions `json:"conditions,omitempty"`
}

// Head describes the head.
type Head struct {
	ID         string         `json:"id,omitempty"`
	Type       string         `json:"type"`
	State      provider.State `json:"state,omitempty"`
	Ready      bool           `json:"ready"`
	NeedsToken bool           `json:"needsToken,omitempty"`
	TLS        bool           `json:"tls,omitempty"`
	Setback    *Setback       `json:"setback,omitempty"`
}

// Type counts the workers of one node type.
type Type struct {
	Name   string `json:"name"`
	Min    int    `json:"min"`
	Max    int    `json:"max"`
	Pinned bool   `json:"pinned"`

	Wanted   int `json:"wanted"`
	Pending  int `json:"pending"`
	Running  int `json:"running"`
	Idle     int `json:"idle"`
	Draining int `json:"draining"`

	Setback *Setback `json:"setback,omitempty"`
}

// Setback is the latest failure of a node type, with its back-off.
type Setback struct {
	Code    string    `json:"code"`
	Message string    `json:"message"`
	Count   int       `json:"count"`
	At      time.Time `json:"at"`
	Until   time.Time `json:"until"`
}

// Demand is a number of equal things that are asked for.
type Demand struct {
	Source string `json:"source"`
	Shape  string `json:"shape"`
	Count  int    `json:"count"`
}

// Reason says in a sentence why something is not as it was asked for.
type Reason struct {
	Code    string `json:"code"`
	Type    string `json:"type,omitempty"`
	Message string `json:"message"`
	Source  string `json:"source,omitempty"`

	// passing is as in [plan.Reason]. It need not be stored, since the conditions that it decides are.
	passing bool
}

// IsPassing reports whether the reason only says that something is under way, or gives advice.
func (r Reason) IsPassing() bool { return r.effect() == inProgress || r.effect() == advice }

func (r Reason) String() string {
	if r.Type == "" || r.Source != "" {
		return r.Message
	}
	return r.Type + ": " + r.Message
}

// Read returns the stored status, and who holds the cluster's lock now. The status may be an earlier leader's.
func Read(ctx context.Context, store provider.Store) (status Status, leader string, err error) {
	leader, err = store.Leader(ctx)
	if err != nil {
		return Status{}, "", err
	}
	status, err = ReadStored(ctx, store)
	return status, leader, err
}

// ReadStored returns the stored status, whoever wrote it.
func ReadStored(ctx context.Context, store provider.Store) (Status, error) {
	data, err := store.ReadStatus(ctx)
	if err != nil {
		return Status{}, err
	}
	status := Decode(data)
	if status.Conditions == nil {
		status.Conditions = deriveConditions(status)
	}
	return status, nil
}

// Decode parses a stored status. It takes an absent or damaged status as an empty one, since the next pass replaces it.
func Decode(data []byte) Status {
	var status Status
	_ = json.Unmarshal(data, &status)
	return status
}

// HasFailure reports whether the status holds a failure that a waiting call could be answered with, and that the
// leader would try again after a change of the record. types are those that the call is about, or nil for all.
func (s Status) HasFailure(types []string) bool {
	failed := func(t Type) bool {
		return t.Setback != nil && (types == nil || slices.Contains(types, t.Name))
	}
	headFailed := s.Head != nil && s.Head.Setback != nil && !s.Head.Ready
	servingFailed := types == nil && s.Serve.Failure() != ""
	return s.Conditions.Blocked != "" || headFailed || servingFailed || slices.ContainsFunc(s.Types, failed)
}
