package ray

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc"

	"github.com/podscale/podscale/autoscaler/internal/framework/ray/gcs"
)

// keys is a GCS's store, by namespace and key.
type keys map[string]bool

func (k keys) InternalKVGet(_ context.Context, key *gcs.Key, _ ...grpc.CallOption) (*gcs.Value, error) {
	if k[string(key.Namespace)+"/"+string(key.Key)] {
		return &gcs.Value{Value: []byte("x")}, nil
	}
	return &gcs.Value{}, nil
}

func TestAHeadThatIsSeenStartingWaitsAWhileForItsClientServer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		raylets := []*gcs.Raylet{{Id: []byte{1}, Total: map[string]float64{headResource: 1}}}
		store := keys{"dashboard/dashboard": true}
		expect := func(probe *jobsProbe, want string) {
			t.Helper()
			if got := probe.awaited(t.Context(), raylets); got != want {
				t.Errorf("got %q, want %q", got, want)
			}
		}
		withServer, without := &jobsProbe{kv: store}, &jobsProbe{kv: store}
		expect(withServer, "Ray's job agent")
		expect(without, "Ray's job agent")

		store["dashboard/DASHBOARD_AGENT_PORT_PREFIX:01"] = true
		expect(withServer, "Ray's client server")
		// A probe that first meets the head now, as that of `status` does, cannot wait.
		expect(&jobsProbe{kv: store}, "")
		store["healthcheck/ray_client_server"] = true
		expect(withServer, "")

		delete(store, "healthcheck/ray_client_server")
		expect(without, "Ray's client server")
		time.Sleep(clientServerWait)
		expect(without, "")
	})
}
