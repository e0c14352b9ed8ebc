package autoscaler

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"time"

	"github.com/podscale/podscale/autoscaler/internal/plan"
	"github.com/podscale/podscale/autoscaler/internal/record"
	"github.com/podscale/podscale/internal/holder"
	"github.com/podscale/podscale/provider"
)

// UpOptions adjusts [Cluster.Up]. With neither Autoscale nor Detach, Up starts no autoscaler, and removes a detached one.
type UpOptions struct {
	// Autoscale goes on autoscaling in this process until ctx ends, unless another autoscaler does.
	Autoscale bool
	// Detach has the provider run the autoscaler inside the cluster, from AutoscalerImage or else the file's.
	Detach          bool
	AutoscalerImage string
	// RestartHead replaces the head if its template has changed. That ends whatever runs on the cluster.
	RestartHead bool
	// DryRun has the back end judge every object, and writes nothing.
	DryRun bool
	// Timeout bounds the wait for the cluster to be ready. Zero is no bound.
	Timeout time.Duration

	// Changes is called with what was done to each object.
	Changes func([]provider.Change)
	// Ready is called when the cluster can be used, and says whether Up will go on to autoscale it.
	Ready    func(status Status, staying bool)
	Observer Observer
}

// Up makes the cluster, or brings it in line with its file, and waits for the head, the minimum of workers and the companions.
// Workers that are held up do not fail it: the status says why.
func (c *Cluster) Up(ctx context.Context, options UpOptions) error {
	startup := ctx
	if options.Timeout > 0 {
		var cancel context.CancelFunc
		startup, cancel = context.WithTimeout(ctx, options.Timeout)
		defer cancel()
	}
	began := time.Now()
	r, changes, err := c.bootstrap(startup, options)
	if err != nil || options.DryRun {
		return err
	}
	settings := c.storedSettings(r)
	c.leadCompanions(startup, settings)
	role := holder.Call
	if r.AutoscalerImage != "" {
		role = "" // the one inside the cluster must be seen to work
	} else if options.Autoscale {
		role = holder.Autoscaler
	}
	f := c.follow(ctx, role, options.Observer)
	defer f.stop()
	status, err := f.until(startup, r.Generation, func(status Status) (bool, error) { return usable(status, began) })
	if err != nil {
		return err
	}
	f.progress.flush()
	companions, err := c.awaitCompanions(startup, settings, changes)
	if err != nil {
		return err
	}
	status.setCompanions(companions)
	staying := role == holder.Autoscaler && (!status.Autoscaling || status.Leader == f.holder)
	if options.Ready != nil {
		options.Ready(status, staying)
	}
	if !staying {
		return nil
	}
	return c.endOfRun(ctx, f.progress, <-f.ended)
}

// bootstrap makes the cluster's objects, and stores its file.
func (c *Cluster) bootstrap(ctx context.Context, options UpOptions) (record.Record, []provider.Change, error) {
	d, err := c.defineFileWithObject(ctx)
	if err != nil {
		return record.Record{}, nil, err
	}
	for _, warning := range d.warnings {
		c.log.Warn(warning)
	}
	image := cmp.Or(options.AutoscalerImage, d.AutoscalerImage)
	if options.Detach && image == "" {
		return record.Record{}, nil, provider.Errorf(provider.ErrInvalid, "a detached autoscaler needs an image: build and push one with "+
			"`make image IMAGE=REGISTRY/podscale:TAG`, then name it with --autoscaler-image or the file's autoscaler_image")
	}
	if _, err := d.spec(image); err != nil {
		return record.Record{}, nil, err
	}
	before, err := c.recordBeforeUp(ctx, d, options)
	if err != nil {
		return before, nil, err
	}
	if options.Autoscale && before.AutoscalerImage != "" { // a plain `up` leaves a detached autoscaler in place
		image = cmp.Or(options.AutoscalerImage, before.AutoscalerImage)
	} else if !options.Detach {
		image = ""
	}
	spec, _ := d.spec(image)
	changes, err := c.provider.Bootstrap(ctx, spec, provider.BootstrapOptions{DryRun: options.DryRun})
	if edited := before.File != string(d.Text) || before.Files != d.files; edited && len(changes) > 0 && changes[0].Action == provider.Unchanged {
		changes[0].Action = provider.Changed // the record, which is written below
	}
	if callWith(options.Changes, changes); err != nil || options.DryRun {
		return before, changes, err
	}
	replace, err := c.headToReplace(ctx, d, options)
	if err != nil {
		return before, changes, err
	}
	after, err := record.Update(ctx, c.provider, func(r *record.Record) error {
		r.File, r.Files, r.AutoscalerImage, r.ReplaceHead = string(d.Text), d.files, image, cmp.Or(replace, r.ReplaceHead)
		maps.DeleteFunc(r.Pins, func(name string, _ record.Pin) bool { return d.nodeType(name) == nil || name == d.HeadType })
		return nil
	})
	if err == nil && before.Files != (provider.Files{}) && before.Files != after.Files { // only now can the old mounts go
		_, err = c.provider.Bootstrap(ctx, spec, provider.BootstrapOptions{})
	}
	return after, changes, err
}

// recordBeforeUp returns the record that stands, if any, and refuses a change that cannot be made to it.
func (c *Cluster) recordBeforeUp(ctx context.Context, d *definition, options UpOptions) (record.Record, error) {
	r, err := record.Read(ctx, c.provider)
	switch {
	case errors.Is(err, provider.ErrNotFound):
		return r, nil
	case err != nil:
		return r, err
	case r.Closing:
		return r, provider.Errorf(provider.ErrConflict, "cluster %s is being taken down; finish that with `podscale down`, then try again", c.name)
	}
	if old, _ := c.parseRecord(r); old != nil && old.Framework != d.Framework && !options.RestartHead {
		return r, provider.Errorf(provider.ErrInvalid, "cluster %s runs %s, and the file says %s; pass --restart-head to end what runs on it", c.name, old.Framework, d.Framework)
	}
	return r, nil
}

func (c *Cluster) headToReplace(ctx context.Context, d *definition, options UpOptions) (string, error) {
	if !options.RestartHead {
		return "", nil
	} else if d.operated() {
		c.log.Warn("--restart-head has no effect with provider.object; `podscale nodes terminate` the head, and the operator replaces it")
		return "", nil
	}
	head, err := c.Head(ctx)
	if errors.Is(err, provider.ErrNotFound) || err == nil && !d.headChanged(head) {
		return "", nil
	}
	return head.ID, err
}

// usable reports whether `up` has nothing more to wait for. It fails on what befell the head since it began.
func usable(status Status, began time.Time) (bool, error) {
	if head := status.Head; head != nil && !head.Ready {
		if s := head.Setback; s != nil && !mendsItself(*s, began) && status.Settled {
			return false, errors.New("the head cannot start: " + s.Message)
		}
		return false, nil
	}
	for _, t := range status.Types {
		_, heldUp := status.reason(func(r Reason) bool {
			return r.Type == t.Name && r.Source == "" && r.Code != string(plan.Paced) && r.Code != string(plan.Retrying)
		})
		if t.Running < t.Min && !heldUp {
			return false, nil
		}
	}
	return status.Settled || status.Autoscaling, nil
}

// mendsItself reports whether a head's setback is no cause to give up: it is old, or a first accident.
func mendsItself(s Setback, began time.Time) bool {
	return s.Until.Before(began) || plan.Code(s.Code).IsDisruption() && s.Count == 1
}
