package ray

import (
	"context"
	"encoding/hex"
	"errors"
	"regexp"
	"slices"
	"sync/atomic"

	"github.com/podscale/podscale/autoscaler/internal/framework/ray/gcs"
	"github.com/podscale/podscale/config"
)

// leastHeadCPUs is about what the head needs to start the dashboard's processes in the minute that Ray allows.
const leastHeadCPUs = 0.5

// dashboardOff matches the flag that turns the dashboard off, with any of the words that Ray reads as false.
var dashboardOff = regexp.MustCompile(`(?i)--include-dashboard[= ]+["']?(false|f|no|n|off|0)\b`)

func hasDashboard(head config.NodeType) bool { return !dashboardOff.MatchString(commandLines(head)) }

// jobsProbe finds out whether a head can take a job. The dashboard and the head's agent each leave their address in
// the GCS once they serve, or once they have found that the image lacks their packages.
type jobsProbe struct {
	kv gcs.InternalKVGcsServiceClient
	// passed spares the calls once both have started.
	passed atomic.Bool
}

// awaited names what the head has yet to start, or returns "" if it can take a job.
func (j *jobsProbe) awaited(ctx context.Context, raylets []*gcs.Raylet) string {
	if j.passed.Load() {
		return ""
	}
	if !j.has(ctx, "dashboard") {
		return "Ray's dashboard"
	}
	i := slices.IndexFunc(raylets, func(raylet *gcs.Raylet) bool {
		return raylet.Total[headResource] > 0 && raylet.Status != gcs.Raylet_DEAD
	})
	if i < 0 {
		return "Ray's raylet"
	}
	// Older versions of Ray use the second key.
	id := hex.EncodeToString(raylets[i].Id)
	if !j.has(ctx, "DASHBOARD_AGENT_ADDR_NODE_ID_PREFIX:"+id) && !j.has(ctx, "DASHBOARD_AGENT_PORT_PREFIX:"+id) {
		return "Ray's job agent"
	}
	j.passed.Store(true)
	return ""
}

// has reports whether the dashboard's part of the store has a key. If the GCS cannot be asked at all, it has.
func (j *jobsProbe) has(ctx context.Context, key string) bool {
	reply, err := j.kv.InternalKVGet(ctx, &gcs.Key{Key: []byte(key), Namespace: []byte("dashboard")})
	return len(reply.GetValue()) > 0 || errors.Is(err, errTooOld)
}
