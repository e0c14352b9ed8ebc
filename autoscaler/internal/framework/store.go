package framework

import "github.com/podscale/podscale/provider"

const (
	// StoreEnv names the variable that tells a head which store to keep its state in. A store is a part of a Redis.
	// In the process of [StoreClearer], it has the start of the names of the stores to clear.
	StoreEnv = "PODSCALE_STORE"
	// TagRedis is on a head that keeps its state in a Redis, and identifies that Redis.
	TagRedis = provider.ReservedPrefix + "redis"
)

// StoreClearer is an optional interface for a [Framework] whose head can keep its state in a store.
type StoreClearer interface {
	// ClearStores returns a process that removes stores from the Redis of a head's process, and exits with 0 if it has.
	ClearStores(head provider.Process) provider.Process
}
