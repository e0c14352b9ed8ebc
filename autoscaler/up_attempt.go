package autoscaler

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/podscale/podscale/autoscaler/internal/record"
	"github.com/podscale/podscale/autoscaler/internal/spec"
	"github.com/podscale/podscale/config"
	"github.com/podscale/podscale/provider"
)

// upAttempt makes a cluster's objects and then stores its file, provided that no other Up or Down comes between.
//
// Each of its steps that writes leaves an id of its own as the record's LastChange, and goes ahead only if that is
// still the id of the step before.
type upAttempt struct {
	*Cluster
	options upRequest
	// change is the id of the first step. Those of the others begin with it.
	change string

	// before is the record that the attempt started from. It is empty for a new cluster.
	before record.Record
	// detached is the autoscaler that is to run inside the cluster, or nil.
	detached *spec.Detached
	// bootstrapped says that the attempt came as far as the objects, and changes is what it did to them.
	bootstrapped bool
	changes      []provider.Change
	isEdited     bool
}

func (a *upAttempt) run(ctx context.Context, cluster *spec.Cluster) (record.Record, error) {
	if err := a.readRecord(ctx, cluster); err != nil {
		return record.Record{}, err
	}
	cluster, err := a.loader.KeepStoredArchive(ctx, a.file, cluster, a.before.Files)
	if err != nil {
		return record.Record{}, err
	}
	a.detached, err = a.chooseDetached(cluster)
	if err != nil {
		return record.Record{}, err
	}
	if err := a.checkProtection(a.before.Fenced(ctx), cluster); err != nil {
		return record.Record{}, err
	}
	if err := a.checkServeUpgrade(a.before.Fenced(ctx), cluster); err != nil {
		return record.Record{}, err
	}
	whole, err := cluster.BootstrapSpec(a.detached)
	if err != nil {
		return record.Record{}, err
	}

	a.bootstrapped = true
	a.isEdited = a.before.File != string(cluster.File.Text) || a.before.Files != cluster.Files
	fenced := fenceChange(ctx, a.before, a.change)
	options := provider.BootstrapOptions{DryRun: a.options.DryRun, FromSource: a.options.source != ""}
	a.changes, err = a.provider.Bootstrap(fenced, whole, options)
	if err != nil || a.options.DryRun {
		return a.before, err
	}
	after, err := a.storeFile(a.before.Fenced(ctx), cluster)
	if err != nil || a.before.Files == (provider.Files{}) || a.before.Files == after.Files {
		return after, err
	}
	// The provider keeps the old file mounts while the record names them, so only now can it remove them.
	_, err = a.provider.Bootstrap(fenceChange(ctx, after, a.change+"-pruned"), whole, options)
	if errors.Is(err, provider.ErrConflict) {
		return after, nil // Whoever has come since removes them.
	}
	return after, err
}

func fenceChange(ctx context.Context, r record.Record, change string) context.Context {
	return provider.WithFence(ctx, provider.Fence{Incarnation: r.Incarnation, LastChange: r.LastChange, Change: change})
}

// isLatest reports whether no other Up or Down has changed a record since this attempt began.
func (a *upAttempt) isLatest(r record.Record) bool {
	return r.LastChange == a.before.LastChange || strings.HasPrefix(r.LastChange, a.change)
}

// wasOvertaken reports whether another Up or Down is why the attempt has failed, or may be.
func (a *upAttempt) wasOvertaken(ctx context.Context) bool {
	if !a.bootstrapped || a.options.DryRun {
		return false
	}
	now, err := record.Read(ctx, a.provider)
	if errors.Is(err, provider.ErrNotFound) {
		return a.before.Generation > 0 || a.hasWritten()
	}
	return err == nil && (now.Closing || !a.isLatest(now))
}

func (a *upAttempt) hasWritten() bool {
	return slices.ContainsFunc(a.changes, func(c provider.Change) bool {
		return c.Action != provider.Unchanged && c.Action != provider.Foreign && c.Kind != "Namespace"
	})
}

// reportedChanges corrects the first change, which is the record's. The provider leaves an existing record alone.
func (a *upAttempt) reportedChanges() []provider.Change {
	changes := slices.Clone(a.changes)
	if a.isEdited && len(changes) > 0 && changes[0].Action == provider.Unchanged {
		changes[0].Action = provider.Changed
	}
	return changes
}

// readRecord reads the present record, if there is one, and refuses a change that cannot be made to it.
func (a *upAttempt) readRecord(ctx context.Context, cluster *spec.Cluster) (err error) {
	a.before, err = record.Read(ctx, a.provider)
	switch {
	case errors.Is(err, provider.ErrNotFound):
		return nil
	case err != nil:
		return err
	case a.before.Closing:
		return provider.Errorf(provider.ErrConflict,
			"cluster %s is being taken down; finish that with `podscale down`, then try again", a.name)
	}
	if err := a.checkJobs(ctx); err != nil {
		return err
	}
	age := a.before.ReadAt.Sub(a.before.Created)
	if cluster.File.MaxLifetime > 0 && age >= cluster.File.MaxLifetime && !a.isResuming() {
		return config.Problems{cluster.File.Problem([]string{"max_lifetime_minutes"},
			"cluster %s is %.0f minutes old, so it would end at once; raise this, or use `podscale down`",
			a.name, age.Minutes())}
	}
	old, _ := a.loader.ParseRecord(a.before) // Up must be able to replace a stored file that no longer parses.
	if old != nil && old.Framework != cluster.File.Framework && !a.options.RestartHead {
		return provider.Errorf(provider.ErrInvalid,
			"cluster %s runs %s, and the file says %s; pass --restart-head to end what runs on it",
			a.name, old.Framework, cluster.File.Framework)
	}
	return nil
}

// isResuming reports whether the cluster comes from the same source as before, whose autoscaler has only restarted.
func (a *upAttempt) isResuming() bool {
	return !a.options.DryRun && a.options.source != "" && a.options.source == a.before.Notes.Source
}

// checkProtection refuses a file whose protections the head or the autoscaler that will stay does not have.
func (a *upAttempt) checkProtection(ctx context.Context, cluster *spec.Cluster) error {
	if a.before.File == "" {
		return nil
	}
	leaderStays := !a.before.IsDetached() || a.detached.ForRecord() == a.before.AutoscalerImage
	if leaderStays {
		if err := a.checkLeaderProtects(ctx); err != nil {
			return err
		}
	}
	if a.options.RestartHead {
		return nil
	}
	if err := a.checkHeadFits(ctx, cluster); err != nil {
		return err
	}
	return a.checkHeadIsProtected(ctx, cluster, a.options.DryRun)
}

// storeFile writes the file into the record, and drops the pins of types that are no longer worker types.
func (a *upAttempt) storeFile(ctx context.Context, cluster *spec.Cluster) (record.Record, error) {
	outdatedHead, err := a.headToReplace(ctx, cluster)
	if err != nil {
		return record.Record{}, err
	}
	return record.Update(ctx, a.provider, func(r *record.Record) error {
		if r.Closing || !a.isLatest(*r) {
			return provider.Errorf(provider.ErrConflict, "another `up` or `down` has changed cluster %s", a.name)
		}
		r.LastChange = a.change + "-stored"
		r.File = string(cluster.File.Text)
		r.Files = cluster.Files
		r.AutoscalerImage = a.detached.ForRecord()
		r.Notes.Source = a.options.source
		r.Notes.Owner = nil
		r.ReplaceHead = cmp.Or(outdatedHead, r.ReplaceHead)
		maps.DeleteFunc(r.Pins, func(name string, _ record.Pin) bool {
			return cluster.Type(name) == nil || name == cluster.File.HeadType
		})
		if a.isEdited {
			return nil
		}
		return a.retryFailures(ctx, r, nil)
	})
}

// headToReplace returns the id of the head if it is to be restarted and its template has changed, and else "".
func (a *upAttempt) headToReplace(ctx context.Context, cluster *spec.Cluster) (string, error) {
	if !a.options.RestartHead {
		return "", nil
	}
	if err := cluster.Mode.CheckRestartHead(); err != nil {
		a.log.Warn(err)
		return "", nil
	}
	head, err := a.Head(ctx)
	switch {
	case errors.Is(err, provider.ErrNotFound):
		return "", nil
	case err != nil || !cluster.HeadChanged(head):
		return "", err
	}
	return head.ID, nil
}
