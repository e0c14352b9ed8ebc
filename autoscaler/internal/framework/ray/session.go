package ray

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/proto"

	"github.com/podscale/podscale/autoscaler/internal/framework"
	"github.com/podscale/podscale/autoscaler/internal/framework/ray/gcs"
	"github.com/podscale/podscale/provider"
)

const (
	maxReply       = 256 << 20
	parallelDrains = 32
)

// session calls the autoscaler service of one head's GCS.
type session struct {
	provider provider.Provider
	head     provider.Node
	// stop ends what is running in the background.
	stop    context.CancelFunc
	running sync.WaitGroup

	conn *grpc.ClientConn
	gcs  gcs.AutoscalerStateServiceClient
	kv   gcs.InternalKVGcsServiceClient
	auth authenticator
	jobs jobsProbe
	// dashboard makes the calls of Ray Serve.
	dashboard *http.Client

	// state is the head's latest answer, and config is the last one that it was sent.
	state  atomic.Pointer[gcs.State]
	config atomic.Pointer[gcs.ClusterConfig]
}

// Connect implements [framework.Framework].
func (Framework) Connect(p provider.Provider, head provider.Node) framework.Session {
	return connect(p, head)
}

func connect(p provider.Provider, head provider.Node) *session {
	s := &session{provider: p, head: head, auth: authenticator{provider: p, head: head.ID}}
	port, _ := strconv.Atoi(head.Tags[tagPort])
	s.conn = s.open(head.ID, cmp.Or(port, defaultPort))
	s.dashboard = newDashboardClient(p, head.ID)
	s.gcs = gcs.NewAutoscalerStateServiceClient(s.conn)
	s.kv = gcs.NewInternalKVGcsServiceClient(s.conn)
	s.jobs.kv = s.kv
	s.jobs.head = head
	var lifetime context.Context
	lifetime, s.stop = context.WithCancel(context.Background())
	if head.Tags[framework.TagRedis] != "" {
		s.running.Go(func() { (&reaper{session: s}).run(lifetime) })
	}
	return s
}

// open returns a client for a gRPC port of one of the cluster's nodes. It connects at its first call.
func (s *session) open(node string, port int) *grpc.ClientConn {
	dial := func(ctx context.Context, _ string) (net.Conn, error) {
		if framework.SpeaksTLS(s.head) {
			return framework.DialTLS(ctx, s.provider, node, port, "h2")
		}
		return framework.Dial(ctx, s.provider, node, port)
	}
	reconnect := backoff.Config{BaseDelay: 200 * time.Millisecond, Multiplier: 1.5, MaxDelay: 2 * time.Second}
	// NewClient fails only if its options are invalid. Any TLS is the dialer's.
	conn, _ := grpc.NewClient("passthrough:///gcs",
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithUnaryInterceptor(s.auth.intercept),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxReply)),
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: reconnect, MinConnectTimeout: 20 * time.Second}),
		grpc.WithContextDialer(dial),
	)
	return conn
}

func (s *session) Close() {
	s.stop()
	s.running.Wait()
	_ = s.conn.Close()
	s.dashboard.CloseIdleConnections()
}

func (s *session) Observe(ctx context.Context) (framework.Snapshot, error) {
	reply, err := s.gcs.GetClusterResourceState(ctx, &gcs.Nothing{})
	if err != nil {
		return framework.Snapshot{}, err
	}
	s.state.Store(reply.GetState())
	snapshot := snapshotOf(reply.GetState())
	snapshot.Awaited = s.jobs.awaited(ctx, reply.GetState().GetRaylets())
	snapshot.NeedsToken = s.auth.token.Load() != nil
	return snapshot, nil
}

// ReportCapacity implements [framework.CapacityReporter].
func (s *session) ReportCapacity(ctx context.Context, capacity framework.Capacity) error {
	config := configOf(capacity, s.state.Load().GetRaylets())
	if proto.Equal(config, s.config.Load()) {
		return nil
	}
	_, err := s.gcs.ReportClusterConfig(ctx, &gcs.ConfigRequest{Config: config})
	if err != nil && !errors.Is(err, errTooOld) {
		return err
	}
	s.config.Store(config)
	return nil
}

func (s *session) Drain(ctx context.Context, handles []string) (map[string]string, error) {
	return s.drain(ctx, handles, gcs.Drain_IDLE, "podscale is removing this idle node", 0), nil
}

func (s *session) Evacuate(ctx context.Context, handles []string, deadline time.Time) error {
	refusals := s.drain(ctx, handles, gcs.Drain_PREEMPTION, "this node's pod is being deleted", deadline.UnixMilli())
	for _, refusal := range refusals {
		return errors.New(refusal)
	}
	return nil
}

// drain asks the GCS to drain each raylet, and returns the refusals. A call that fails counts as a refusal, so that a
// node is kept when in doubt.
func (s *session) drain(
	ctx context.Context, handles []string, reason gcs.Drain_Reason, message string, deadlineMs int64,
) map[string]string {
	var mu sync.Mutex
	var calls errgroup.Group
	calls.SetLimit(parallelDrains)
	refusals := map[string]string{}
	for _, handle := range handles {
		calls.Go(func() error {
			request := &gcs.Drain{Raylet: []byte(handle), Reason: reason, Message: message, DeadlineMs: deadlineMs}
			reply, err := s.gcs.DrainNode(ctx, request)
			mu.Lock()
			defer mu.Unlock()
			if err != nil {
				refusals[handle] = err.Error()
			} else if !reply.GetAccepted() {
				refusals[handle] = "Ray refused the drain: " + reply.GetRefusal()
			}
			return nil
		})
	}
	_ = calls.Wait()
	return refusals
}

func (s *session) Report(ctx context.Context, report framework.Report) error {
	message := reportOf(report)
	message.StateVersion = s.state.Load().GetVersion()
	// The GCS drops a report whose version is lower than that of the last one. The last one may have come from another
	// autoscaler, and the GCS does not reveal its version, so the time serves as a version that always increases.
	message.Version = time.Now().UnixMilli()
	_, err := s.gcs.ReportAutoscalingState(ctx, &gcs.ReportRequest{Report: message})
	return err
}
