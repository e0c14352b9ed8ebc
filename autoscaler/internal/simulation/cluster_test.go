package simulation

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/podscale/podscale/autoscaler/internal/framework"
	"github.com/podscale/podscale/autoscaler/internal/spec"
	"github.com/podscale/podscale/internal/election"
	"github.com/podscale/podscale/provider"
)

const unlimited = 1000

// cluster is what the API server holds under one cluster name, with the kubelets and the garbage collector that act on
// it. Its methods are called under the world's mutex.
type cluster struct {
	*world
	name string
	// version counts the writes.
	version int

	// record is nil unless the cluster is up, and mark says which bootstrap is writing.
	record        *provider.Record
	mark          string
	recordChanged signal
	// status is nil if it does not exist, and so is a lock with no version.
	status []byte
	lock   provider.Lock
	// lockedBy is the process that holds the lock.
	lockedBy      *process
	lockRenewedAt time.Time
	// hasAutoscaler says that a bootstrap has asked for one.
	hasAutoscaler bool
	// ending is what End has stored.
	ending []byte
	// objects are the Secrets, Services and so on that a bootstrap makes, by name.
	objects map[string]object
	// lateUntil is until when the objects may show a late write of an `up` or a `down`.
	lateUntil time.Time

	// pods is ordered by id. podEvents has every state that any pod has had, in order.
	pods        []*pod
	podEvents   []podEvent
	podsChanged signal
	quota       int

	ray *ray
	// checker is nil unless invariants are checked.
	checker *checker
}

type object struct {
	// uid is new for each object that is made, and owner is an incarnation.
	uid            int
	owner, content string
}

type pod struct {
	provider.Node
	owner, template string
	// late says that the request for it arrived late, and gone that it exists no more.
	late, gone bool
	version    int
}

type podEvent struct {
	node    provider.Node
	gone    bool
	version int
}

func (p *pod) isManual() bool { return p.Tags[spec.TagRevision] == "" }

// runs reports whether the pod's process runs, or may still be started.
func (p *pod) runs() bool { return !p.gone && p.ExitCode == nil }

func (p *pod) event() podEvent { return podEvent{node: p.Node, gone: p.gone, version: p.version} }

func (w *world) cluster(name string) *cluster {
	if w.clusters[name] == nil {
		c := &cluster{world: w, name: name, objects: map[string]object{}, quota: unlimited}
		c.ray = &ray{cluster: c, verdicts: map[[2]string]framework.Verdict{}}
		w.clusters[name] = c
	}
	return w.clusters[name]
}

func (c *cluster) nextVersion() string {
	c.version++
	return strconv.Itoa(c.version)
}

func (c *cluster) incarnation() string {
	if c.record == nil {
		return ""
	}
	return c.record.Incarnation
}

// getRecord heeds a fence's incarnation.
func (c *cluster) getRecord(fence provider.Fence) (provider.Record, error) {
	if c.record == nil || fence.Incarnation != "" && fence.Incarnation != c.incarnation() {
		return provider.Record{}, provider.Errorf(provider.ErrNotFound, "there is no cluster %s", c.name)
	}
	record := *c.record
	record.ReadAt = time.Now().UTC().Truncate(time.Second)
	return record, nil
}

func (c *cluster) storeRecord(record provider.Record) {
	record.Version = c.nextVersion()
	c.record = &record
	c.recordChanged.fire()
	if c.checker != nil {
		c.checker.recordStored()
	}
}

// deleteRecord leaves what the record owns to the garbage collector, which takes its time.
func (c *cluster) deleteRecord() {
	owner := c.incarnation()
	c.record = nil
	c.mark = ""
	c.status = nil
	c.lock = provider.Lock{}
	c.lockedBy = nil
	c.recordChanged.fire()
	c.collectGarbage(owner)
}

func (c *cluster) collectGarbage(owner string) {
	c.after(c.dice(owner).between(5*time.Second, 20*time.Second), func() {
		isOrphan := func(p *pod) bool { return p.owner == owner && p.State != provider.Terminating }
		for _, p := range c.podsWhere(isOrphan) {
			if c.checker != nil {
				c.checker.podCollected(p)
			}
			c.deletePod(p)
		}
		c.releaseAll(owner)
		for name, o := range c.objects {
			if o.owner == owner {
				delete(c.objects, name)
			}
		}
	})
}

func (c *cluster) storeLock(lock provider.Lock, by *process) {
	if lock.Holder == "" || lock.Holder == election.Unknown {
		by = nil
	}
	if by != c.lockedBy {
		c.note("the lock is now in term %d, and held: %t", lock.Term, by != nil)
	}
	lock.Version = c.nextVersion()
	c.lock = lock
	c.lockedBy = by
	c.lockRenewedAt = time.Now()
}

func (c *cluster) find(id string) (*pod, int) {
	i, found := slices.BinarySearchFunc(c.pods, id, func(p *pod, id string) int { return strings.Compare(p.ID, id) })
	if !found {
		return nil, i
	}
	return c.pods[i], i
}

func (c *cluster) podsWhere(holds func(*pod) bool) []*pod {
	return slices.DeleteFunc(slices.Clone(c.pods), func(p *pod) bool { return !holds(p) })
}

func (c *cluster) publish(p *pod) {
	c.version++
	p.version = c.version
	c.podEvents = append(c.podEvents, p.event())
	c.podsChanged.fire()
	c.ray.podChanged(p)
}

func (c *cluster) addPod(p *pod) error {
	if len(c.podsWhere(func(p *pod) bool { return p.Alive() })) >= c.quota {
		return provider.Errorf(provider.ErrNoCapacity, "exceeded quota")
	}
	_, i := c.find(p.ID)
	c.pods = slices.Insert(c.pods, i, p)
	p.State = provider.Pending
	p.Created = time.Now().UTC().Truncate(time.Second)
	c.publish(p)
	if p.owner != c.incarnation() && p.owner != "" {
		c.collectGarbage(p.owner)
	}
	d := c.dice(p.ID)
	c.after(d.between(0, c.podTime(d)), func() {
		if p.State == provider.Pending {
			p.Machine = "machine"
			c.publish(p)
			c.after(d.between(0, c.podTime(d)), func() { c.startPod(p) })
		}
	})
	return nil
}

// podTime bounds one step in a pod's life. Without a storm, as in the conformance suite, the steps are short.
func (c *cluster) podTime(d dice) time.Duration {
	if c.checker == nil {
		return 20 * time.Millisecond
	}
	return pick(d, 200*time.Millisecond, time.Second, 5*time.Second)
}

// startPod also starts a pod that is being deleted, as a kubelet does that has not heard of that yet.
func (c *cluster) startPod(p *pod) {
	if !p.runs() {
		return
	}
	if p.State == provider.Pending {
		p.State = provider.Running
		p.Ready = true
		p.InternalIP = fmt.Sprintf("10.0.%d.%d", p.version/256%256, p.version%256)
		c.publish(p)
	}
	c.ray.podStarted(p)
}

func (c *cluster) crashPod(p *pod) {
	p.ExitCode = new(1)
	if p.Alive() {
		p.State = provider.Exited
		p.Ready = false
		p.Fault = &provider.Fault{Kind: provider.Crash}
	}
	c.publish(p)
}

func (c *cluster) deletePod(p *pod) {
	p.State = provider.Terminating
	p.Ready = false
	c.publish(p)
	d := c.dice(p.ID)
	c.after(d.between(0, c.podTime(d)), func() {
		_, i := c.find(p.ID)
		c.pods = slices.Delete(c.pods, i, i+1)
		p.gone = true
		c.publish(p)
	})
}
