package ray

import (
	"crypto/sha256"
	_ "embed"
	"fmt"
	"maps"

	"github.com/podscale/podscale/autoscaler/internal/framework"
	"github.com/podscale/podscale/config"
	"github.com/podscale/podscale/provider"
)

// outliveHead lets a worker or a driver wait ten minutes for a new head, and not Ray's one minute.
var outliveHead = map[string]string{"RAY_gcs_rpc_server_reconnect_timeout_s": "600", "PODSCALE_OUTLIVES_HEAD": "1"}

//go:embed clear_stores.py
var clearStores string

// keepStateInRedis has the head keep its state in a Redis, so that the workers can go on with the next head.
func keepStateInRedis(start *framework.Start, redis *config.Redis, role provider.Role) {
	if redis == nil {
		return
	}
	start.DriverEnv = outliveHead
	process := &start.Process
	process.Redis.Companion = redis.Companion
	if role == provider.Worker {
		maps.Copy(process.Env, outliveHead)
		return
	}
	process.Redis.Address = redis.Address
	process.Redis.PasswordSecret = redis.PasswordSecret
	process.Redis.PasswordKey = redis.PasswordKey
	if redis.Username != "" {
		process.Env["PODSCALE_REDIS_USERNAME"] = redis.Username
	}
	digest := sha256.Sum256([]byte(redis.Companion + " " + redis.Address))
	start.Tags[framework.TagRedis] = fmt.Sprintf("%x", digest[:6])
}

// ClearStores implements [framework.StoreClearer].
func (Framework) ClearStores(head provider.Process) provider.Process {
	return provider.Process{
		Command: []string{"python", "-c", clearStores},
		Env:     maps.Clone(head.Env),
		Redis:   head.Redis,
		RunOnce: true,
	}
}
