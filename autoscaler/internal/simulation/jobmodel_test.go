package simulation

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/podscale/podscale/internal/pause"
	"github.com/podscale/podscale/provider"
)

// This file has the model of the calls for jobs.

// storedJob is a job's document with its logs.
type storedJob struct {
	provider.JobRecord
	logs map[int][]byte
}

// driver is a driver's pod with its command.
type driver struct {
	provider.Node
	ref    provider.DriverRef
	gone   bool
	output []outputLine
}

type outputLine struct {
	at   time.Time
	text string
}

func (d *driver) snapshot() provider.Node {
	node := d.Node
	node.Tags = maps.Clone(d.Tags)
	return node
}

func (d *driver) runs() bool {
	return !d.gone && d.ExitCode == nil && d.Tags[provider.TagStarted] != ""
}

func (w *world) storedJob(ref provider.JobRef) (*storedJob, error) {
	stored := w.jobs[ref.Name]
	if stored == nil || ref.ID != "" && stored.ID != ref.ID {
		return nil, provider.Errorf(provider.ErrNotFound, "there is no job %s", ref.Name)
	}
	return stored, nil
}

func (j *storedJob) read() provider.JobRecord {
	record := j.JobRecord
	record.ReadAt = time.Now().UTC().Truncate(time.Second)
	return record
}

func (c *client) ReadJob(ctx context.Context, name string) (provider.JobRecord, error) {
	return callFor(ctx, c, request{what: "ReadJob " + name}, func() (provider.JobRecord, error) {
		stored, err := c.storedJob(provider.JobRef{Name: name})
		if err != nil {
			return provider.JobRecord{}, err
		}
		return stored.read(), nil
	})
}

func (c *client) ListJobs(ctx context.Context) ([]provider.JobRecord, error) {
	return callFor(ctx, c, request{what: "ListJobs"}, func() (all []provider.JobRecord, _ error) {
		for _, name := range slices.Sorted(maps.Keys(c.jobs)) {
			all = append(all, c.jobs[name].read())
		}
		return all, nil
	})
}

func (c *client) SwapJob(ctx context.Context, wanted provider.JobRecord) (provider.JobRecord, error) {
	return callFor(ctx, c, request{what: "SwapJob " + wanted.Name, isWrite: true}, func() (provider.JobRecord, error) {
		stored, err := c.storedJob(wanted.JobRef)
		switch {
		case wanted.Version == "" && err == nil:
			return stored.read(), nil
		case wanted.Version == "" && c.jobs[wanted.Name] == nil:
			stored = &storedJob{JobRecord: provider.JobRecord{JobRef: wanted.JobRef}, logs: map[int][]byte{}}
			stored.Created = time.Now().UTC().Truncate(time.Second)
			c.jobs[wanted.Name] = stored
		case wanted.Version != "" && err != nil:
			return provider.JobRecord{}, err
		case err != nil || stored.Version != wanted.Version:
			return provider.JobRecord{}, errChanged
		}
		before := stored.read()
		stored.Data = wanted.Data
		stored.Version = c.cluster.name + "/" + c.cluster.nextVersion()
		c.note("%s swaps job %s", c.name, wanted.Name)
		c.jobChecker.jobSwapped(before, stored.read())
		return stored.read(), nil
	})
}

func (c *client) DeleteJob(ctx context.Context, ref provider.JobRef) error {
	if err := c.ReleaseJob(ctx, ref); err != nil {
		return err
	}
	return c.do(ctx, write("DeleteJob "+ref.Name, func() error {
		if _, err := c.storedJob(ref); err == nil {
			c.note("%s deletes job %s", c.name, ref.Name)
			delete(c.jobs, ref.Name)
		}
		return nil
	}))
}

func (c *client) ReadJobLog(ctx context.Context, ref provider.JobRef, number int) ([]byte, error) {
	return callFor(ctx, c, request{what: "ReadJobLog " + ref.Name}, func() ([]byte, error) {
		if stored, err := c.storedJob(ref); err == nil {
			return stored.logs[number], nil
		}
		return nil, nil
	})
}

func (c *client) WriteJobLog(ctx context.Context, ref provider.JobRef, number int, log []byte) error {
	return c.do(ctx, write("WriteJobLog "+ref.Name, func() error {
		stored, err := c.storedJob(ref)
		if err == nil {
			stored.logs[number] = log
		}
		return err
	}))
}

func (c *client) AdmitJob(ctx context.Context, setup provider.JobSetup) error {
	record, err := c.ReadRecord(ctx)
	if err != nil {
		return err
	}
	return c.do(ctx, write("AdmitJob "+setup.Name, func() error {
		c.cluster.admit(setup.JobRef, record.Incarnation)
		return nil
	}))
}

func (c *cluster) admit(ref provider.JobRef, owner string) {
	c.admitted[ref] = owner
	if owner != c.incarnation() {
		c.collectGarbage(owner)
	}
}

func (c *client) ReleaseJob(ctx context.Context, ref provider.JobRef) error {
	return c.do(ctx, write("ReleaseJob "+ref.Name, func() error {
		c.release(ref)
		return nil
	}))
}

// release leaves a job's drivers to the garbage collector.
func (w *world) release(ref provider.JobRef) {
	delete(w.admitted, ref)
	w.after(w.dice(ref.ID, "release").between(1, 3*time.Second), func() {
		for _, d := range w.drivers {
			if _, isAdmitted := w.admitted[ref]; d.ref.JobRef == ref && !isAdmitted {
				w.deleteDriver(d)
			}
		}
	})
}

// releaseAll is the garbage collector's part in the end of a cluster.
func (w *world) releaseAll(owner string) {
	byID := func(a, b provider.JobRef) int { return cmp.Compare(a.ID, b.ID) }
	for _, ref := range slices.SortedFunc(maps.Keys(w.admitted), byID) {
		if w.admitted[ref] == owner {
			w.release(ref)
		}
	}
}

func (w *world) findDriver(ref provider.DriverRef) (*driver, error) {
	if i := slices.IndexFunc(w.drivers, func(d *driver) bool { return d.ref == ref && !d.gone }); i >= 0 {
		return w.drivers[i], nil
	}
	return nil, provider.Errorf(provider.ErrNotFound, "there is no such driver")
}

func (c *client) CreateDriver(
	ctx context.Context, ref provider.DriverRef, _ provider.DriverTemplate,
) (provider.Node, error) {
	isAdmitted, err := callFor(ctx, c, request{what: "get inputs " + ref.Name}, func() (bool, error) {
		_, isAdmitted := c.admitted[ref.JobRef]
		return isAdmitted, nil
	})
	if err != nil || !isAdmitted {
		return provider.Node{}, cmp.Or(err, provider.Errorf(provider.ErrNotFound, "the job has no inputs"))
	}
	return callFor(ctx, c, request{what: "CreateDriver " + ref.Name, isWrite: true}, func() (provider.Node, error) {
		if existing, err := c.findDriver(ref); err == nil {
			return existing.snapshot(), nil
		}
		tags := map[string]string{provider.TagInstance: fmt.Sprint("d", len(c.drivers)), provider.TagHeld: "true"}
		id := fmt.Sprint(ref.Name, "-driver-", ref.Attempt)
		d := &driver{Node: provider.Node{ID: id, State: provider.Pending, Tags: tags}, ref: ref}
		c.drivers = append(c.drivers, d)
		c.note("%s creates %s as %s", c.name, id, tags[provider.TagInstance])
		c.publishDriver(d)
		if _, isAdmitted := c.admitted[ref.JobRef]; !isAdmitted {
			c.release(ref.JobRef)
		}
		return d.snapshot(), nil
	})
}

func (c *client) StartDriver(ctx context.Context, ref provider.DriverRef, instance string) error {
	return c.do(ctx, write("StartDriver "+ref.Name, func() error {
		d, err := c.findDriver(ref)
		switch {
		case err != nil:
			return err
		case d.Tags[provider.TagInstance] != instance:
			return provider.Errorf(provider.ErrInvalid, "it is another pod")
		case d.Tags[provider.TagHeld] != "" && d.Alive():
			delete(d.Tags, provider.TagHeld)
			c.publishDriver(d)
			c.after(c.dice(d.ID).between(1, 2*time.Second), func() { c.runCommandOf(d) })
		}
		return nil
	}))
}

// runCommandOf also starts a driver that is being deleted, as a kubelet does that has not heard of that yet.
func (w *world) runCommandOf(d *driver) {
	if d.gone || d.ExitCode != nil {
		return
	}
	if d.State == provider.Pending {
		d.State = provider.Running
	}
	w.jobChecker.commandStarted(d)
	d.Tags[provider.TagStarted] = "true"
	w.publishDriver(d)
	dice := w.dice(d.ID, "command")
	span := dice.between(1, pick(dice, 50*time.Millisecond, 3*time.Second, 40*time.Second))
	for range dice.IntN(12) {
		w.after(dice.between(0, span), func() {
			if d.runs() {
				text := fmt.Sprintf("%d %d\n", d.ref.Attempt, len(d.output)+1)
				d.output = append(d.output, outputLine{time.Now().UTC(), text})
				w.driversChanged.fire()
			}
		})
	}
	code := pick(dice, 0, 0, 7)
	w.after(span, func() {
		if d.runs() && d.State == provider.Running {
			w.jobChecker.commandExited(d, code)
			w.exitDriver(d, code, nil)
		}
	})
}

func (w *world) exitDriver(d *driver, code int, fault *provider.Fault) {
	d.ExitCode = &code
	d.Fault = cmp.Or(d.Fault, fault)
	if d.Alive() {
		d.State = provider.Exited
	}
	w.publishDriver(d)
}

// deleteDriver lets a command answer the signal with the code 0, which must not count as a success.
func (w *world) deleteDriver(d *driver) {
	if d.gone || d.State == provider.Terminating {
		return
	}
	if d.ExitCode == nil {
		d.Tags[provider.TagInterrupted] = "true"
	}
	d.State = provider.Terminating
	w.publishDriver(d)
	dice := w.dice(d.ID, "delete")
	w.after(dice.between(1, pick(dice, 10*time.Millisecond, 3*time.Second)), func() {
		if d.runs() {
			w.exitDriver(d, pick(dice, 0, 143), nil)
		}
		d.gone = true
		w.publishDriver(d)
	})
}

// driverEvent is one state that a driver has had.
type driverEvent struct {
	job provider.JobRef
	provider.Event
}

func (w *world) publishDriver(d *driver) {
	event := provider.Event{Node: d.snapshot(), Deleted: d.gone}
	w.driverEvents = append(w.driverEvents, driverEvent{d.ref.JobRef, event})
	w.driversChanged.fire()
}

func (c *client) GetDriver(ctx context.Context, ref provider.DriverRef) (provider.Node, error) {
	return callFor(ctx, c, request{what: "GetDriver " + ref.Name}, func() (provider.Node, error) {
		d, err := c.findDriver(ref)
		if err != nil {
			return provider.Node{}, err
		}
		return d.snapshot(), nil
	})
}

func (c *client) DeleteDriver(ctx context.Context, ref provider.DriverRef, _ bool) error {
	return c.do(ctx, write("DeleteDriver "+ref.Name, func() error {
		if d, err := c.findDriver(ref); err == nil {
			c.note("%s deletes %s", c.name, d.ID)
			c.deleteDriver(d)
		}
		return nil
	}))
}

func (c *client) WatchDrivers(ctx context.Context, job provider.JobRef, notify func(provider.Event)) error {
	var events []provider.Event
	next, err := callFor(ctx, c, request{what: "WatchDrivers " + job.Name}, func() (int, error) {
		events = nil
		for _, d := range c.drivers {
			if d.ref.JobRef == job && !d.gone {
				events = append(events, provider.Event{Node: d.snapshot()})
			}
		}
		events = append(events, provider.Event{Synced: true})
		return len(c.driverEvents), nil
	})
	for err == nil {
		for _, event := range events {
			notify(event)
		}
		err = c.awaitStream(ctx, "watch "+job.Name, func() bool {
			events = nil
			for ; next < len(c.driverEvents); next++ {
				if c.driverEvents[next].job == job {
					events = append(events, c.driverEvents[next].Event)
				}
			}
			return len(events) > 0
		})
	}
	return err
}

// awaitStream waits until a stream has something to deliver, which takes its time or fails as a watch's event does.
func (c *client) awaitStream(ctx context.Context, what string, hasNews func() bool) error {
	c.await(ctx, &c.driversChanged, hasNews)
	c.stagger(what)
	var delay time.Duration
	var isCut bool
	c.locked(func() {
		d := c.dice(c.name, what)
		delay = d.between(1, 3*time.Millisecond)
		if ctx.Err() == nil && c.strikes(d, staleWatch, c.name) {
			delay = d.between(0, 8*time.Second)
		}
		isCut = c.dead || ctx.Err() == nil && c.strikes(d, cutWatch, c.name)
	})
	waited := pause.For(ctx, delay)
	if !waited || isCut {
		return errNoAnswer
	}
	c.host.awaitAwake()
	return c.awaitPlugin(ctx)
}

func (c *client) DriverLog(ctx context.Context, r provider.DriverLogRequest, out io.Writer) error {
	d, err := callFor(ctx, c, request{what: "DriverLog " + r.Name}, func() (*driver, error) {
		return c.findDriver(r.DriverRef)
	})
	for next, isLast := 0, false; err == nil && !isLast; {
		var lines []outputLine
		err = c.awaitStream(ctx, "log "+r.Name, func() bool {
			lines = d.output[next:]
			isLast = !r.Follow || !d.runs()
			return isLast || len(lines) > 0
		})
		next += len(lines)
		for _, line := range lines {
			if err == nil && !line.at.Before(r.Since) {
				_, err = fmt.Fprint(out, line.at.Format(time.RFC3339Nano), " ", line.text)
			}
		}
	}
	return err
}
