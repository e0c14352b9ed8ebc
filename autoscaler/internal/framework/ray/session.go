package ray

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/podscale/podscale/autoscaler/internal/framework"
	"github.com/podscale/podscale/autoscaler/internal/framework/ray/gcs"
	"github.com/podscale/podscale/provider"
)

const (
	maxReply       = 256 << 20
	parallelDrains = 32
	// printToken prints Ray's auth token. It looks in the same places as Ray, so it works however the head was given
	// the token.
	printToken = `printf %s "${RAY_AUTH_TOKEN:-$(cat "${RAY_AUTH_TOKEN_PATH:-$HOME/.ray/auth_token}")}"`
)

// session calls the autoscaler service of one head's GCS.
type session struct {
	access provider.Access
	head   string
	conn   *grpc.ClientConn
	gcs    gcs.AutoscalerStateServiceClient

	token        atomic.Value
	stateVersion atomic.Int64
}

// Connect implements [framework.Framework].
func (Framework) Connect(p provider.Provider, head provider.Node) framework.Session {
	s := &session{access: p, head: head.ID}
	port, _ := strconv.Atoi(head.Tags[tagPort])
	dial := func(ctx context.Context, _ string) (net.Conn, error) {
		return framework.Dial(ctx, p, head.ID, cmp.Or(port, defaultPort))
	}
	reconnect := backoff.Config{BaseDelay: 200 * time.Millisecond, Multiplier: 1.5, MaxDelay: 2 * time.Second}
	// NewClient fails only if its options are invalid.
	s.conn, _ = grpc.NewClient("passthrough:///gcs",
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithUnaryInterceptor(s.authenticate),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxReply)),
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: reconnect, MinConnectTimeout: 20 * time.Second}),
		grpc.WithContextDialer(dial),
	)
	s.gcs = gcs.NewAutoscalerStateServiceClient(s.conn)
	return s
}

func (s *session) Close() { _ = s.conn.Close() }

// authenticate is an interceptor that adds the auth token to each call. If the GCS rejects a call as unauthenticated,
// it reads the token from the head and tries once more.
func (s *session) authenticate(
	ctx context.Context,
	method string,
	in, out any,
	conn *grpc.ClientConn,
	invoke grpc.UnaryInvoker,
	options ...grpc.CallOption,
) error {
	try := func() error {
		signed := ctx
		if token, ok := s.token.Load().(string); ok {
			signed = metadata.AppendToOutgoingContext(ctx, "authorization", "Bearer "+token)
		}
		return invoke(signed, method, in, out, conn, options...)
	}
	err := try()
	if status.Code(err) == codes.Unauthenticated {
		if err := s.loadToken(ctx); err != nil {
			return err
		}
		err = try()
	}
	if err != nil {
		return errors.New("asking Ray's GCS: " + status.Convert(err).Message())
	}
	return nil
}

func (s *session) loadToken(ctx context.Context) error {
	var token strings.Builder
	_, err := s.access.Exec(ctx, provider.ExecRequest{
		Target:  provider.Target{Node: s.head},
		Command: []string{"sh", "-c", printToken},
		Stdout:  &token,
	})
	if err != nil {
		return fmt.Errorf("reading Ray's token from the head: %w", err)
	}
	s.token.Store(strings.TrimSpace(token.String()))
	return nil
}

func (s *session) Observe(ctx context.Context) (framework.Snapshot, error) {
	reply, err := s.gcs.GetClusterResourceState(ctx, &gcs.Nothing{})
	if err != nil {
		return framework.Snapshot{}, err
	}
	s.stateVersion.Store(reply.GetState().GetVersion())
	return snapshotOf(reply.GetState()), nil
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
	message.StateVersion = s.stateVersion.Load()
	// The GCS drops a report whose version is lower than that of the last one. The last one may have come from another
	// autoscaler, and the GCS does not reveal its version, so the time serves as a version that always increases.
	message.Version = time.Now().UnixMilli()
	_, err := s.gcs.ReportAutoscalingState(ctx, &gcs.ReportRequest{Report: message})
	return err
}
