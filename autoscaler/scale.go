package autoscaler

import (
	"context"
	"errors"
	"maps"
	"math"
	"slices"

	"github.com/podscale/podscale/autoscaler/internal/plan"
	"github.com/podscale/podscale/autoscaler/internal/record"
	"github.com/podscale/podscale/config"
	"github.com/podscale/podscale/internal/holder"
	"github.com/podscale/podscale/provider"
)

// Size is what a scale call makes of a node type. Make one with [Exactly], [Between] or [Auto].
type Size struct {
	least, most int
	pinned      bool
}

// Exactly pins a type at a number of workers.
func Exactly(workers int) Size { return Between(workers, workers) }

// Between lets a type autoscale within bounds.
func Between(least, most int) Size { return Size{least: least, most: most, pinned: true} }

// Auto gives a type back to the limits in the cluster's file.
func Auto() Size { return Size{} }

// ScaleOptions adjusts [Cluster.Scale].
type ScaleOptions struct {
	// Wait returns only when the types have their size.
	Wait bool
	// Force also removes workers that are busy. It is stored with the size, and has no effect with [Auto].
	Force bool
}

// Scale sizes node types, by name. The sizes are stored, and stand until the next call for the same type.
// Busy workers above a size finish their work first.
//
// If no autoscaler runs, the call itself launches and removes what can be at once.
func (c *Cluster) Scale(ctx context.Context, sizes map[string]Size, options ScaleOptions) error {
	r, err := c.amend(ctx, func(r *record.Record, file *config.Cluster) error {
		for _, name := range slices.Sorted(maps.Keys(sizes)) {
			if err := pin(r, file, name, sizes[name], options.Force); err != nil {
				return err
			}
		}
		least := 0
		for _, t := range file.NodeTypes {
			least += bounds(t, r.Pins).Min
		}
		if least > file.MaxWorkers {
			return provider.Errorf(provider.ErrInvalid, "that makes %d workers in all, above the cluster's max_workers of %d", least, file.MaxWorkers)
		}
		return nil
	})
	if err != nil {
		return err
	}
	if !options.Wait {
		return c.carryOut(ctx, r.Generation)
	}
	_, err = c.await(ctx, r.Generation, func(status Status) (bool, error) {
		for name := range sizes {
			t := status.Type(name)
			_, kept := status.reason(func(r Reason) bool {
				return r.Type == name && (r.Code == string(plan.Busy) || r.Code == string(plan.DrainRefused) && t.Running > t.Max)
			})
			if s := t.Setback; t.Running < t.Min && s != nil && s.Code == string(plan.LaunchFailed) && s.Count > 1 {
				return false, errors.New(s.Message)
			}
			if t.Running < t.Min || t.Draining > 0 || kept {
				return false, nil
			}
		}
		return status.Settled, nil
	})
	return err
}

func pin(r *record.Record, file *config.Cluster, name string, size Size, force bool) error {
	i := slices.IndexFunc(file.NodeTypes, func(t config.NodeType) bool { return t.Name == name })
	switch {
	case i < 0:
		return noSuchType(file, name)
	case name == file.HeadType:
		return provider.Errorf(provider.ErrInvalid, "%s is the head's type, and there is always one head", name)
	case !size.pinned:
		delete(r.Pins, name)
		return nil
	case size.least < 0 || size.least > size.most:
		return provider.Errorf(provider.ErrInvalid, "%s: cannot have at least %d and at most %d workers", name, size.least, size.most)
	}
	if most := min(file.NodeTypes[i].MaxWorkers, file.MaxWorkers); size.most > most {
		return provider.Errorf(provider.ErrInvalid, "%s: %d is above its maximum of %d; raise max_workers in the file and run `podscale up` again", name, size.most, most)
	}
	if r.Pins == nil {
		r.Pins = map[string]record.Pin{}
	}
	r.Pins[name] = record.Pin{Min: size.least, Max: size.most, Force: force}
	return nil
}

// Bundle is a number of equal sets of resources. Each must fit on one node.
type Bundle struct {
	// Resources has Ray's names and units: CPU, GPU, memory in bytes, or a type's own.
	Resources map[string]float64
	Count     int
}

// Request keeps the cluster large enough to hold the bundles, whether or not they are in use.
// Each call replaces the last, and one with no bundles clears it.
//
// If no autoscaler runs, the call itself launches what can be at once.
func (c *Cluster) Request(ctx context.Context, bundles ...Bundle) error {
	var request []record.Bundle
	for _, bundle := range bundles {
		asksForSomething := false
		for name, amount := range bundle.Resources {
			if asksForSomething = asksForSomething || amount > 0; name == "" || amount < 0 || math.IsNaN(amount) || math.IsInf(amount, 0) {
				return provider.Errorf(provider.ErrInvalid, "cannot request %v of %q", amount, name)
			}
		}
		if !asksForSomething || bundle.Count < 0 || bundle.Count > math.MaxInt32 {
			return provider.Errorf(provider.ErrInvalid, "cannot request %d × %s", bundle.Count, plan.Describe(plan.Request{Resources: bundle.Resources}))
		}
		if i := slices.IndexFunc(request, func(b record.Bundle) bool { return maps.Equal(b.Resources, bundle.Resources) }); i >= 0 {
			request[i].Count += bundle.Count
		} else if bundle.Count > 0 {
			request = append(request, record.Bundle(bundle))
		}
	}
	r, err := c.amend(ctx, func(r *record.Record, _ *config.Cluster) error {
		r.Request = request
		return nil
	})
	if err != nil {
		return err
	}
	return c.carryOut(ctx, r.Generation)
}

// Wait returns when the head and every wanted worker run, and nothing is being launched or removed.
// It fails at once if the standing request cannot be met within the cluster's limits.
// If no autoscaler runs, it runs the loop for as long as it waits.
func (c *Cluster) Wait(ctx context.Context) (Status, error) {
	r, err := record.Read(ctx, c.provider)
	if err != nil {
		return Status{}, err
	}
	return c.await(ctx, r.Generation, func(status Status) (bool, error) {
		if !status.Settled || status.Head != nil && !status.Head.Ready {
			return false, nil
		}
		unfinished := slices.ContainsFunc(status.Types, func(t TypeStatus) bool { return t.Running < t.Wanted || t.Pending+t.Draining > 0 })
		for _, reason := range status.Reasons {
			hopeless := reason.Code == string(plan.AtMaximum) || reason.Code == string(plan.FitsNoType)
			if hopeless && reason.Source == requestSource {
				return false, provider.Errorf(provider.ErrNoCapacity, "%s", reason)
			}
			unfinished = unfinished || reason.Source != "" && !hopeless || reason.Code == string(plan.Busy)
		}
		return !unfinished, nil
	})
}

// amend changes the record of a cluster that is up.
func (c *Cluster) amend(ctx context.Context, change func(*record.Record, *config.Cluster) error) (record.Record, error) {
	return record.Update(ctx, c.provider, func(r *record.Record) error {
		if r.Closing {
			return errTakenDown
		}
		d, err := c.defineRecord(ctx, *r)
		if err != nil {
			return err
		}
		return change(r, d.Cluster)
	})
}

// carryOut leaves a change to the autoscaler, or does what can be done now if there is none.
func (c *Cluster) carryOut(ctx context.Context, generation int) error {
	if leader, err := c.provider.Leader(ctx); err != nil || holder.IsAutoscaler(leader) {
		return err
	}
	status, err := c.await(ctx, generation, func(status Status) (bool, error) { return status.Settled || status.Autoscaling, nil })
	_, unfinished := status.reason(func(r Reason) bool {
		return r.Code != codeHeadChanged && r.Code != string(plan.FitsNoType) && r.Code != string(plan.AtMaximum)
	})
	if err == nil && unfinished && !status.Autoscaling {
		c.log.Warn("no autoscaler is running to see this through; start one with `podscale autoscale`, or repeat this call with --wait")
	}
	return err
}
