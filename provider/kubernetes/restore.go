package kubernetes

import (
	"context"
	"errors"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/apply"
)

var errOtherSpec = provider.Errorf(provider.ErrConflict, "the cluster has been brought up from another spec")

func (p *podProvider) Restore(ctx context.Context, spec provider.Spec) ([]provider.Change, error) {
	if s, _ := p.shaper(spec.Settings); len(s.Objects)+len(s.Companions) == 0 && s.Settings.ExposeDashboard == nil {
		return nil, nil
	}
	c, d, err := p.resolvedDesign(ctx, spec)
	if err != nil {
		return nil, err
	}
	record, err := p.recordMap(ctx, c)
	if err != nil {
		return nil, err
	}
	d.recall(record.Annotations)
	objects := d.tended()
	digest := fingerprint(objects)
	if record.Annotations[annotationTended] != digest {
		return nil, nil
	}
	// What looks like drift may be a bootstrap that has begun since.
	applier := c.applier
	applier.Guard = func(ctx context.Context) error {
		now, err := p.recordMap(ctx, c)
		if errors.Is(err, provider.ErrNotFound) || err == nil && now.Annotations[annotationTended] != digest {
			return errOtherSpec
		}
		return err
	}
	giveOwners(objects, ownedBy(apply.ConfigMap, record))
	var changes []provider.Change
	var errs []error
	for _, object := range objects {
		change, err := p.restoreOne(ctx, applier, object)
		if errors.Is(err, errOtherSpec) || ctx.Err() != nil {
			break
		}
		if err != nil {
			errs = append(errs, err)
		} else if change.Action == provider.Created || change.Action == provider.Changed {
			changes = append(changes, change)
		}
	}
	return changes, errors.Join(errs...)
}

// restoreOne starts a Job again only if it is sure to have been cut short: it was last seen at work, and cannot have expired.
func (p *podProvider) restoreOne(ctx context.Context, applier apply.Applier, object *apply.Object) (provider.Change, error) {
	if object.Kind == apply.Job {
		_, wasAtWork := p.jobsAtWork.Load(object.GetName())
		object.SkipIfMissing = expires(object) || !wasAtWork
	}
	change, live, err := applier.Apply(ctx, object)
	if object.Kind == apply.Job && live != nil {
		if ended, _ := readWorkload(live).ending(); ended == "" {
			p.jobsAtWork.Store(object.GetName(), true)
		} else {
			p.jobsAtWork.Delete(object.GetName())
		}
	}
	return change, err
}
