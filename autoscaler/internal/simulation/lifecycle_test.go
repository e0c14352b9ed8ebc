package simulation

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/podscale/podscale/internal/election"
	"github.com/podscale/podscale/internal/pause"
	"github.com/podscale/podscale/provider"
)

const filesPrefix = "files-"

var errOvertaken = provider.Errorf(provider.ErrConflict, "another `up` or `down` has changed the cluster")

func (c *client) Inspect(ctx context.Context, spec provider.Spec) (provider.Inspection, error) {
	shapes := map[string]provider.Shape{}
	for _, t := range spec.Templates {
		shapes[t.Type] = provider.Shape{
			Resources: map[string]float64{"CPU": 1},
			Revision:  string(t.Config),
			Command:   []string{"sleep"},
		}
	}
	inspection := provider.Inspection{Shapes: shapes, Unattended: true, RunsJobs: true}
	return inspection, c.call(ctx, "Inspect", func(context.Context) error { return nil })
}

// objectsOf returns the content of each object that a spec needs, by name. The service follows the node types.
func objectsOf(spec provider.Spec) map[string]string {
	first := spec.Templates[0]
	objects := map[string]string{"service": string(first.Config)}
	if digest := first.Process.Files.Digest; digest != "" {
		objects[filesPrefix+digest] = ""
	}
	return objects
}

// markedRecord is the record with the mark of the bootstrap that is writing. It has no incarnation if there is none.
type markedRecord struct {
	provider.Record
	mark string
}

func (c *cluster) markedRecord() (markedRecord, error) {
	record, _ := c.getRecord(provider.Fence{})
	return markedRecord{record, c.mark}, nil
}

// awaitNoChange waits until no bootstrap is writing, or its mark has lapsed.
func (c *client) awaitNoChange(ctx context.Context) (markedRecord, error) {
	var last markedRecord
	var since time.Time
	for {
		seen, err := fetch(ctx, c, request{what: "await no change"}, c.cluster.markedRecord)
		if seen.mark != last.mark {
			last = seen
			since = c.plugin.Now()
		}
		if err != nil || seen.mark == "" || c.plugin.Since(since) > 10*time.Second {
			return seen, err
		}
		if !pause.On(ctx, c.plugin, 200*time.Millisecond) {
			return seen, ctx.Err()
		}
	}
}

// bootstrap is one call of Bootstrap.
type bootstrap struct {
	*client
	id       string
	seen     markedRecord
	markedAt time.Time
	changes  []provider.Change
}

func (c *client) Bootstrap(
	ctx context.Context, spec provider.Spec, options provider.BootstrapOptions,
) ([]provider.Change, error) {
	fence := fenceOf(ctx)
	b := &bootstrap{client: c, id: cmp.Or(fence.Change, rand.Text())}
	err := c.call(ctx, "Bootstrap", func(ctx context.Context) (err error) {
		b.seen, err = c.awaitNoChange(ctx)
		isExpected := b.seen.Incarnation == fence.Incarnation && b.seen.LastChange == fence.LastChange
		switch {
		case err != nil:
			return err
		case options.DryRun:
			b.report("Record", b.seen.Incarnation == "", provider.Created)
			return nil
		case fence.Change != "" && !isExpected:
			return errOvertaken
		}
		defer b.unmark(ctx)
		return b.run(ctx, spec)
	})
	return b.changes, err
}

func (b *bootstrap) report(name string, hasChanged bool, action provider.Action) {
	if !hasChanged {
		action = provider.Unchanged
	}
	b.changes = append(b.changes, provider.Change{Kind: "Object", Name: name, Action: action})
}

func (b *bootstrap) run(ctx context.Context, spec provider.Spec) error {
	isNew := b.seen.Incarnation == ""
	if isNew || b.seen.mark != "" {
		if err := b.mark(ctx, provider.Record{Data: spec.Record, Notes: spec.Notes}); err != nil {
			return err
		}
	}
	b.report("record", isNew, provider.Created)
	c := b.cluster
	err := b.apply(ctx, "status", func() bool { return c.status == nil }, func() { c.status = []byte{} })
	if err != nil {
		return err
	}
	err = b.apply(ctx, "lock", func() bool { return c.lock.Version == "" }, func() {
		switch {
		case c.lock.Version != "":
		case isNew:
			c.storeLock(provider.Lock{}, nil)
		default:
			c.storeLock(provider.Lock{Holder: election.Unknown}, nil)
		}
	})
	if err != nil {
		return err
	}
	wanted := objectsOf(spec)
	for _, name := range slices.Sorted(maps.Keys(wanted)) {
		o := object{owner: b.seen.Incarnation, content: wanted[name]}
		differs := func() bool { return c.objects[name].owner != o.owner || c.objects[name].content != o.content }
		err := b.apply(ctx, name, differs, func() {
			c.version++
			o.uid = cmp.Or(c.objects[name].uid, c.version)
			c.objects[name] = o
			if o.owner != c.incarnation() {
				c.collectGarbage(o.owner)
			}
		})
		if err != nil {
			return err
		}
	}
	if spec.Job != nil {
		return b.startJob(ctx, spec.Job.JobRef)
	}
	return b.prune(ctx, wanted)
}

func (b *bootstrap) startJob(ctx context.Context, ref provider.JobRef) error {
	c, always := b.cluster, func() bool { return true }
	if err := b.apply(ctx, "inputs", always, func() { c.admit(ref, b.seen.Incarnation) }); err != nil {
		return err
	}
	return b.apply(ctx, "autoscaler", always, func() {
		if !c.hasAutoscaler && c.startAutoscaler != nil {
			c.hasAutoscaler = true
			c.startAutoscaler(c)
		}
	})
}

// apply reads an object, and writes it if it differs.
func (b *bootstrap) apply(ctx context.Context, name string, differs func() bool, store func()) error {
	needed, err := fetch(ctx, b.client, request{what: "get " + name}, func() (bool, error) { return differs(), nil })
	if err == nil && needed {
		err = b.hold(ctx)
	}
	if err == nil && needed {
		err = b.retry(ctx, write("apply "+name, func() error {
			b.note("%s applies %s", b.name, name)
			store()
			return nil
		}))
	}
	if err == nil {
		b.report(name, needed, provider.Created)
	}
	return err
}

func (b *bootstrap) prune(ctx context.Context, wanted map[string]string) error {
	objects, err := b.listObjects(ctx)
	for _, name := range slices.Sorted(maps.Keys(objects)) {
		_, isWanted := wanted[name]
		if isWanted || strings.Contains(string(b.seen.Data), strings.TrimPrefix(name, filesPrefix)) {
			continue
		}
		if err := b.hold(ctx); err != nil {
			return err
		}
		if err := b.deleteObject(ctx, name, objects[name]); err != nil {
			return err
		}
		b.report(name, true, provider.Deleted)
	}
	return err
}

// hold comes before each write.
func (b *bootstrap) hold(ctx context.Context) error {
	if !b.markedAt.IsZero() && pause.SinceCountingSleep(b.plugin, b.markedAt) < time.Second {
		return nil
	}
	return b.mark(ctx, provider.Record{})
}

// mark puts the bootstrap's mark on the record, which it creates from first if it has seen none.
func (b *bootstrap) mark(ctx context.Context, first provider.Record) error {
	began := b.plugin.Now()
	before := b.seen
	seen, err := fetch(ctx, b.client, request{what: "mark", isWrite: true}, func() (markedRecord, error) {
		c := b.cluster
		now, _ := c.markedRecord()
		isUntouched := now.Incarnation == before.Incarnation && now.LastChange == before.LastChange &&
			now.mark == before.mark
		if !isUntouched && now.LastChange != b.id {
			return now, errOvertaken
		}
		if now.Incarnation == "" {
			now.Record = provider.Record{Data: first.Data, Notes: first.Notes}
			now.Incarnation = c.name + "/" + c.nextVersion()
			now.Created = time.Now().UTC().Truncate(time.Second)
			c.ending = nil
			b.note("%s creates the record %s", b.name, now.Incarnation)
		}
		c.mark = fmt.Sprint(b.id, " ", c.nextVersion())
		if now.LastChange != b.id {
			now.LastChange = b.id
			c.storeRecord(now.Record)
		}
		return c.markedRecord()
	})
	if err == nil {
		b.seen = seen
		b.markedAt = began
	}
	return err
}

func (b *bootstrap) unmark(ctx context.Context) {
	if b.markedAt.IsZero() {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	_ = b.retry(ctx, write("unmark", func() error {
		if strings.HasPrefix(b.cluster.mark, b.id+" ") {
			b.cluster.mark = ""
		}
		return nil
	}))
}

func (c *client) listObjects(ctx context.Context) (map[string]object, error) {
	return fetch(ctx, c, request{what: "list objects"}, func() (map[string]object, error) {
		return maps.Clone(c.cluster.objects), nil
	})
}

func (c *client) deleteObject(ctx context.Context, name string, listed object) error {
	return c.retry(ctx, write("delete "+name, func() error {
		if c.cluster.objects[name].uid == listed.uid {
			c.note("%s deletes %s", c.name, name)
			delete(c.cluster.objects, name)
		}
		return nil
	}))
}

func (c *client) Teardown(ctx context.Context, _ provider.TeardownOptions) (changes []provider.Change, err error) {
	err = c.withCache(ctx, "Teardown", func(k *cache) error {
		seen, err := c.awaitNoChange(ctx)
		if err != nil {
			return err
		}
		t := &teardown{client: c, view: k, incarnation: seen.Incarnation}
		if fence, fenced := provider.FenceOf(ctx); fenced && t.incarnation != "" && t.incarnation != fence.Incarnation {
			return errOvertaken
		}
		err = t.run(ctx)
		changes = t.changes
		_ = c.retry(ctx, write("delete ending", func() error {
			c.cluster.ending = nil
			return nil
		}))
		return err
	})
	return changes, err
}

// teardown is one call of Teardown.
type teardown struct {
	*client
	view        *cache
	incarnation string
	changes     []provider.Change
}

func (t *teardown) run(ctx context.Context) error {
	for left := true; left; {
		pods, _, err := t.listPods(ctx)
		objects, listErr := t.listObjects(ctx)
		if err := cmp.Or(err, listErr); err != nil {
			return err
		}
		if err := t.checkIncarnation(ctx); err != nil {
			return err
		}
		left = len(pods) > 0
		err = parallel(len(pods), func(i int) error { return t.deletePod(ctx, t.view, pods[i].node.ID) })
		for _, name := range slices.Sorted(maps.Keys(objects)) {
			err = errors.Join(err, t.deleteObject(ctx, name, objects[name]))
		}
		if err != nil {
			return err
		}
		if left {
			pause.On(ctx, t.plugin, 300*time.Millisecond)
		}
	}
	if t.incarnation == "" {
		return nil
	}
	t.changes = append(t.changes, provider.Change{Kind: "Object", Name: "record", Action: provider.Deleted})
	return t.retry(ctx, write("delete record", func() error {
		if t.cluster.incarnation() == t.incarnation {
			t.note("%s deletes the record", t.name)
			t.cluster.deleteRecord()
		}
		return nil
	}))
}

// checkIncarnation comes between a list and the deletion of what it has found.
func (t *teardown) checkIncarnation(ctx context.Context) error {
	now, err := fetch(ctx, t.client, request{what: "check incarnation"}, t.cluster.markedRecord)
	if now.Incarnation != "" && now.Incarnation != t.incarnation {
		return errOvertaken
	}
	return err
}
