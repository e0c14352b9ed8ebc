// Package shutdown decides when a cluster ends by itself: once it has been idle for long enough, or at the end of its
// lifetime. All times here are by the back end's clock, so a laptop whose clock is wrong ends nothing early.
package shutdown

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/podscale/podscale/autoscaler/internal/framework"
	"github.com/podscale/podscale/autoscaler/internal/pass"
	"github.com/podscale/podscale/autoscaler/internal/record"
	"github.com/podscale/podscale/config"
)

// The codes of an ending.
const (
	codeIdle     = "idle"
	codeLifetime = "lifetime"
)

const (
	// clockGrain is added to each deadline, because the back end tells its time in whole seconds.
	clockGrain = time.Second
	// mostUsers bounds the list in the status.
	mostUsers = 10
)

// sight is what one look at a cluster has found.
type sight struct {
	head  string
	usage framework.Usage
	// unknown says why usage is not known, if it is not.
	unknown string
	// record was read after the head had answered.
	record record.Record
}

// mark is equal for two sights only if nothing has used or changed the cluster between them.
func (s sight) mark() string {
	r := s.record
	digest := sha256.Sum256(fmt.Appendf(nil, "%q %q %d %d", s.head, s.usage.Mark, r.Generation, r.Notes.HoldsTaken))
	return hex.EncodeToString(digest[:8])
}

// users names all that keeps the cluster from being idle.
func (s sight) users() []string {
	users := slices.Clone(s.usage.Users)
	for _, id := range slices.Sorted(maps.Keys(s.record.Notes.Holds)) {
		if hold := s.record.Notes.Holds[id]; hold.Until.After(s.record.ReadAt) {
			users = append(users, hold.What)
		}
	}
	for _, name := range slices.Sorted(maps.Values(s.record.Notes.Jobs)) {
		users = append(users, "job "+name)
	}
	for i, user := range users {
		users[i] = pass.Clip(user)
	}
	if len(users) > mostUsers {
		users = append(users[:mostUsers-1], fmt.Sprintf("%d more", len(users)-mostUsers+1))
	}
	return users
}

// judge returns a cluster's usage after a sight, given that after the one before.
func judge(before pass.Usage, s sight, file *config.Cluster) pass.Usage {
	usage := pass.Usage{UsedBy: s.users(), Unknown: s.unknown, IdleMinutes: file.DownAfterIdle.Minutes()}
	if file.MaxLifetime > 0 {
		usage.LifetimeEnds = s.record.Created.Add(file.MaxLifetime).UTC()
	}
	switch {
	case len(usage.UsedBy) > 0:
	case s.unknown != "", before.Mark == s.mark():
		// If the head answers again, its mark will show whether the cluster was used meanwhile.
		usage.Mark = before.Mark
		usage.MarkedAt = before.MarkedAt
	default:
		usage.Mark = s.mark()
		usage.MarkedAt = s.record.ReadAt.UTC().Round(time.Millisecond)
	}
	return usage
}

// nextEnding returns the ending that comes first if the usage stays as it is. Its time is zero if none will.
func nextEnding(usage pass.Usage, file *config.Cluster) record.Ending {
	idleEnds := usage.IdleEnds()
	if idleEnds.IsZero() || !usage.LifetimeEnds.IsZero() && usage.LifetimeEnds.Before(idleEnds) {
		message := fmt.Sprintf("it had reached its max_lifetime_minutes of %.6g", file.MaxLifetime.Minutes())
		return record.Ending{Code: codeLifetime, Message: message, At: usage.LifetimeEnds}
	}
	message := fmt.Sprintf("nothing had used it for its down_after_idle_minutes of %.6g", usage.IdleMinutes)
	return record.Ending{Code: codeIdle, Message: message, At: idleEnds}
}
