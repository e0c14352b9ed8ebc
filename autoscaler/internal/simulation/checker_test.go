package simulation

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/podscale/podscale/autoscaler/internal/record"
	"github.com/podscale/podscale/provider"
)

// checker holds the invariants. It judges by the state of the model alone, and is called under the world's mutex.
//
// A write that has arrived late is excused, since nothing can prevent it. The cluster must settle all the same.
type checker struct {
	cluster *cluster
	// files has every file that the present incarnation's record has held.
	files       []string
	incarnation string
	createdAt   time.Time
	// removed has the pods that podscale has deleted while their cluster was up, by id.
	removed map[string]bool

	// changing counts the runs of `up` and `down` that have not ended.
	changing int
	// allEndedClearly says that each of those that overlap has succeeded or has reported a conflict, and
	// oneSucceeded that an `up` among them has succeeded.
	allEndedClearly, oneSucceeded bool
}

func (k *checker) record() record.Record {
	if k.cluster.record == nil {
		return record.Record{}
	}
	r, err := record.Decode(k.cluster.record.Data)
	if err != nil {
		k.cluster.fail("the record is damaged: %v", err)
	}
	return r
}

func (k *checker) recordStored() {
	if k.incarnation != k.cluster.incarnation() {
		k.incarnation = k.cluster.incarnation()
		k.files = nil
		k.createdAt = time.Now()
	}
	k.files = append(k.files, k.record().File)
}

// checkRightToAct fails if an autoscaler writes while another holds the lock.
func (k *checker) checkRightToAct(by *process, what string) {
	c := k.cluster
	if c.lockedBy != nil && c.lockedBy != by {
		c.fail("TWO LEADERS: %s %s while %s holds the lock", by.name, what, c.lockedBy.name)
	}
}

func (k *checker) podCreated(p *pod, by *process) {
	c := k.cluster
	if p.isManual() && p.owner == "" {
		c.fail("LEFT BEHIND: %s creates %s, which no record owns", by.name, p.ID)
	}
	if p.late || p.isManual() && p.owner != c.incarnation() { // Its command or the garbage collector removes it.
		return
	}
	isOfFile := func(file string) bool { return strings.Contains(file, imageOf(p.template)) }
	if c.record == nil || !slices.ContainsFunc(k.files, isOfFile) {
		c.fail("WRONG CLUSTER: %s creates %s from a file that this cluster has never had", by.name, p.ID)
	}
	if p.isManual() {
		return
	}
	k.checkRightToAct(by, "creates "+p.ID)
	counts := map[string]int{}
	for _, other := range c.podsWhere(func(p *pod) bool { return p.Alive() && !p.late && !p.isManual() }) {
		counts[other.Type()]++
		if other.Role() == provider.Worker {
			counts[allWorkers]++
		}
	}
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		if counts[name] > maximums[name] {
			c.fail("MAXIMUM EXCEEDED: %s creates %s, which makes %d of %s", by.name, p.ID, counts[name], name)
		}
	}
}

func (k *checker) podDeleted(p *pod, by *process, late bool) {
	c := k.cluster
	if late || p.owner != c.incarnation() || k.record().Closing || c.record == nil {
		return
	}
	if strings.HasPrefix(by.name, "down") {
		c.fail("WRONG CLUSTER: %s deletes %s, whose cluster is not being taken down", by.name, p.ID)
	}
	k.checkRightToAct(by, "deletes "+p.ID)
	if p.isManual() && p.Alive() {
		c.fail("FOREIGN POD: %s deletes %s, which was made by hand", by.name, p.ID)
	}
	if c.ray.holdsWork(p) && !k.hasLateHead() {
		c.fail("WORK LOST: %s deletes %s, which is busy", by.name, p.ID)
	}
	k.removed[p.ID] = true
}

// hasLateHead reports whether there are two heads for a while, of which one must go with whatever runs on it.
func (k *checker) hasLateHead() bool {
	return len(k.cluster.podsWhere(func(p *pod) bool { return p.late && p.Role() == provider.Head })) > 0
}

func (k *checker) taskStarted(p *pod) {
	if k.removed[p.ID] {
		k.cluster.fail("WORK LOST: %s takes a task although podscale has deleted it", p.ID)
	}
}

// podCollected is called for a pod that has outlived its record.
func (k *checker) podCollected(p *pod) {
	if !p.late && !p.isManual() {
		k.cluster.fail("LEFT BEHIND: `down` has missed %s", p.ID)
	}
}

func (k *checker) changeBegan() {
	if k.changing == 0 {
		k.allEndedClearly = true
		k.oneSucceeded = false
	}
	k.changing++
}

// changeEnded checks, when the last of some overlapping runs of `up` and `down` ends, that they have left the cluster
// as one of them alone would have.
func (k *checker) changeEnded(by *process, isUp bool, err error) {
	k.changing--
	isClear := err == nil || errors.Is(err, provider.ErrConflict) || errors.Is(err, provider.ErrNotFound)
	k.allEndedClearly = k.allEndedClearly && isClear && !by.dead
	k.oneSucceeded = k.oneSucceeded || isUp && err == nil
	c := k.cluster
	if k.changing > 0 || !k.allEndedClearly || !k.oneSucceeded || c.record == nil || time.Now().Before(c.lateUntil) {
		return
	}
	r := k.record()
	if notesOf(*c.record).Ending != nil {
		return
	}
	if r.Closing {
		c.fail("MIXED UP: the commands have ended, and the cluster is half taken down")
	}
	if _, exists := c.objects[filesPrefix+r.Files.Digest]; !exists && r.Files.Digest != "" {
		c.fail("MIXED UP: the commands have ended, and the record names file mounts that are gone")
	}
	if service, exists := c.objects["service"]; !exists || !strings.Contains(r.File, imageOf(service.content)) {
		c.fail("MIXED UP: the commands have ended, and the service is not that of the record's file")
	}
}
