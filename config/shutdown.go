package config

import (
	"time"

	"github.com/podscale/podscale/internal/form"
)

// The keys with which a cluster ends by itself.
const (
	idleKey     = "down_after_idle_minutes"
	lifetimeKey = "max_lifetime_minutes"
)

// EndsByItself reports whether the file has an idle time or a lifetime.
func (c *Cluster) EndsByItself() bool { return c.DownAfterIdle > 0 || c.MaxLifetime > 0 }

// ShutdownProblem returns a mistake at the key with which the cluster is to end by itself.
func (c *Cluster) ShutdownProblem(message string) Problem {
	key := lifetimeKey
	if c.DownAfterIdle > 0 {
		key = idleKey
	}
	return c.Problem([]string{key}, "%s", message)
}

func (r *reader) readShutdown(f form.File) {
	r.DownAfterIdle = r.readTimeLimit(idleKey, f.DownMinutes)
	r.MaxLifetime = r.readTimeLimit(lifetimeKey, f.LifetimeMinutes)
	if r.DownAfterIdle > 0 && r.Framework == None {
		r.fail([]string{idleKey}, "needs Ray or Dask, since podscale cannot tell whether plain pods are in use; "+
			"%s works without them", lifetimeKey)
	}
}

// readTimeLimit refuses 0, which some mean as "at once" and others as "never".
func (r *reader) readTimeLimit(key string, minutes *float64) time.Duration {
	if minutes != nil && *minutes*60 < 1 {
		r.fail([]string{key}, "must be at least a second, not %v minutes; leave the key out for no limit", *minutes)
		return 0
	}
	return r.readMinutes([]string{key}, minutes, 0)
}
