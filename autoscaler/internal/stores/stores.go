// Package stores removes from Redis what the heads of a cluster have kept there.
package stores

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sirupsen/logrus"
	"k8s.io/utils/clock"

	"github.com/podscale/podscale/autoscaler/internal/pass"
	"github.com/podscale/podscale/autoscaler/internal/record"
	"github.com/podscale/podscale/autoscaler/internal/spec"
	"github.com/podscale/podscale/internal/pause"
	"github.com/podscale/podscale/provider"
)

const (
	// clearTimeout bounds the clearing of Redis, which must never keep a cluster from going.
	clearTimeout = 90 * time.Second
	// clearFaultLimit is how long the node that clears Redis may be unable to start.
	clearFaultLimit = 10 * time.Second
	pollPeriod      = 250 * time.Millisecond
)

// Clearer clears the stores of the loader's cluster.
type Clearer struct {
	spec.Loader
	Clock clock.Clock
	Log   logrus.FieldLogger
}

// Clear removes what the heads of a cluster that is closing have kept in Redis, or warns that it could not.
// Only a node can reach that Redis, so one more is started for it, once no head is left that would write again.
func (c Clearer) Clear(ctx context.Context, r record.Record) {
	if file, _ := c.ParseRecord(r); file == nil || file.Redis == nil {
		return
	}
	ctx, cancel := context.WithTimeout(r.Fenced(ctx), clearTimeout)
	defer cancel()
	if err := c.runClearingNode(ctx, r); err != nil {
		c.Log.Warnf("the keys that start with RAY%s- may still be in Redis, where nothing will use them: %v",
			r.Incarnation, err)
	}
}

func (c Clearer) runClearingNode(ctx context.Context, r record.Record) error {
	cluster, err := c.FromRecord(ctx, r)
	if err != nil {
		return err
	}
	request, hasStores := cluster.ClearingRequest(r.Incarnation)
	if !hasStores {
		return nil
	}
	if err := c.stopHeads(ctx); err != nil {
		return err
	}
	nodes, err := c.Provider.Create(ctx, request)
	if err != nil {
		return err
	}
	return c.awaitClearingNode(ctx, nodes[0].ID)
}

// stopHeads terminates all nodes, and waits for the heads among them.
func (c Clearer) stopHeads(ctx context.Context) error {
	mayWrite := func(node provider.Node) bool { return node.Role() == provider.Head && node.State != provider.Exited }
	for {
		nodes, err := c.Provider.List(ctx, provider.Filter{All: true})
		if err != nil {
			return err
		}
		var ids []string
		for _, node := range nodes {
			if node.State != provider.Terminating {
				ids = append(ids, node.ID)
			}
		}
		if err := c.Provider.Terminate(ctx, ids...); err != nil || !slices.ContainsFunc(nodes, mayWrite) {
			return err
		}
		if !pause.On(ctx, c.Clock, pollPeriod) {
			return errors.New("the head has not stopped")
		}
	}
}

func (c Clearer) awaitClearingNode(ctx context.Context, id string) error {
	for wellAt := c.Clock.Now(); ; {
		node, err := c.Provider.Get(ctx, id)
		switch {
		case err != nil:
			return err
		case node.ExitCode != nil && *node.ExitCode == 0:
			return nil
		case node.Fault == nil:
			wellAt = c.Clock.Now()
		case node.State == provider.Exited || c.Clock.Since(wellAt) > clearFaultLimit:
			return errors.New(pass.Clip(strings.TrimSpace(node.Fault.Message)))
		}
		if !pause.On(ctx, c.Clock, pollPeriod) {
			return fmt.Errorf("the node %s, which removes them, has not finished", id)
		}
	}
}
