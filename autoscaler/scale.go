package autoscaler

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/podscale/podscale/autoscaler/internal/follow"
	"github.com/podscale/podscale/autoscaler/internal/record"
	"github.com/podscale/podscale/autoscaler/internal/spec"
	"github.com/podscale/podscale/config"
	"github.com/podscale/podscale/internal/holder"
	"github.com/podscale/podscale/provider"
)

// Size is the size that a scale call gives a node type. Make one with [Exactly], [Between] or [Auto].
type Size struct {
	least, most int
	pinned      bool
}

// Exactly holds a type at a number of workers.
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

// Scale sizes node types, by name. The sizes are stored, and hold until the next call for the same type.
// Busy workers above a size finish their work first.
//
// If no autoscaler runs, the call itself launches and removes workers. Without Wait, it does not stay for those that
// are busy, or whose type is backing off.
func (c *Cluster) Scale(ctx context.Context, sizes map[string]Size, options ScaleOptions) error {
	names := slices.Sorted(maps.Keys(sizes))
	r, err := c.updateRecord(ctx, func(r *record.Record, cluster *spec.Cluster) error {
		file := cluster.File
		before := maps.Clone(r.Pins)
		for _, name := range names {
			if err := setPin(r, file, name, sizes[name], options.Force); err != nil {
				return err
			}
		}
		err := cmp.Or(checkTotalMinimum(file, r.Pins), cluster.CheckPriceOfSizes(before, r.Pins))
		if err != nil || !maps.Equal(r.Pins, before) {
			return err
		}
		return c.retryFailures(ctx, r, names)
	})
	if err != nil {
		return err
	}
	if !options.Wait {
		return c.reconcileIfNoAutoscaler(ctx, r)
	}
	status, err := c.await(ctx, r, follow.Resized(names))
	if err != nil {
		return err
	}
	return c.checkStillHolds(ctx, r, status, "the size", func(now record.Record) bool {
		return slices.ContainsFunc(names, func(name string) bool {
			pin, pinned := now.Pins[name]
			isLowered := pinned && publicStatus(status).Type(name).Min < pin.Min // A later file may allow fewer.
			return pin != r.Pins[name] || pinned != sizes[name].pinned || isLowered
		})
	})
}

// setPin checks a size against the file, and writes it into the record.
func setPin(r *record.Record, file *config.Cluster, name string, size Size, force bool) error {
	i := slices.IndexFunc(file.NodeTypes, func(t config.NodeType) bool { return t.Name == name })
	switch {
	case i < 0:
		return spec.NoSuchType(file, name)
	case name == file.HeadType:
		return provider.Errorf(provider.ErrInvalid, "%s is the head's type, and there is always one head", name)
	case !size.pinned:
		delete(r.Pins, name)
		return nil
	case size.least < 0 || size.least > size.most:
		return provider.Errorf(provider.ErrInvalid,
			"%s: cannot have at least %d and at most %d workers", name, size.least, size.most)
	}
	if most := min(file.NodeTypes[i].MaxWorkers, file.MaxWorkers); size.most > most {
		return provider.Errorf(provider.ErrInvalid,
			"%s: %d is above its maximum of %d; raise max_workers in the file and run `podscale up` again",
			name, size.most, most)
	}
	if r.Pins == nil {
		r.Pins = map[string]record.Pin{}
	}
	r.Pins[name] = record.Pin{Min: size.least, Max: size.most, Force: force}
	return nil
}

func checkTotalMinimum(file *config.Cluster, pins map[string]record.Pin) error {
	total := 0
	for _, t := range file.NodeTypes {
		total += spec.Bounds(t, pins).Min
	}
	if total > file.MaxWorkers {
		return provider.Errorf(provider.ErrInvalid,
			"that makes %d workers in all, above the cluster's max_workers of %d", total, file.MaxWorkers)
	}
	return nil
}

// Wait returns when the head and every wanted worker run, and nothing is being launched or removed.
// It fails at once if the stored request cannot be met within the cluster's limits.
// If no autoscaler runs, it autoscales the cluster for as long as it waits.
func (c *Cluster) Wait(ctx context.Context) (Status, error) {
	r, err := record.Read(ctx, c.provider)
	if err != nil {
		return Status{}, c.withEnding(ctx, err)
	}
	status, err := c.await(ctx, r, follow.Converged)
	return publicStatus(status), err
}

// updateRecord changes the record of a cluster that is up. change also gets the file that the record holds.
func (c *Cluster) updateRecord(
	ctx context.Context, change func(*record.Record, *spec.Cluster) error,
) (record.Record, error) {
	r, err := record.Update(ctx, c.provider, func(r *record.Record) error {
		if r.Closing {
			return record.ErrTakenDown
		}
		cluster, err := c.loader.FromRecord(ctx, *r)
		if err != nil {
			return err
		}
		return change(r, cluster)
	})
	return r, c.withEnding(ctx, err)
}

// reconcileIfNoAutoscaler leaves a change of the record to the autoscaler, or else does what can be done now.
func (c *Cluster) reconcileIfNoAutoscaler(ctx context.Context, r record.Record) error {
	if leader, err := c.provider.Leader(ctx); err != nil || holder.IsAutoscaler(leader) {
		return err
	}
	status, err := c.await(ctx, r, follow.HandedOver)
	if err != nil {
		return err
	}
	if status.Conditions.NeedsAutoscaler && !status.Autoscaling {
		c.log.Warn("no autoscaler is running to see this through; " +
			"start one with `podscale autoscale`, or repeat this call with --wait")
	}
	return nil
}
