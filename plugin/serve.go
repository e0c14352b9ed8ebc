package plugin

import (
	"context"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/hashicorp/go-hclog"
	goplugin "github.com/hashicorp/go-plugin"
	"github.com/sirupsen/logrus"
	"google.golang.org/grpc"

	"github.com/podscale/podscale/internal/lifeline"
	"github.com/podscale/podscale/plugin/internal/wire"
	"github.com/podscale/podscale/provider"
)

// shutdownGrace is how long an exiting plugin waits for its interrupted calls to return and its provider to close.
const shutdownGrace = 1500 * time.Millisecond

// Serve is the main function of a provider plugin. It returns when the host closes the provider, or dies.
// Whatever the provider writes to logrus' standard logger appears in the host's log.
func Serve(open provider.Opener) {
	// Log to the real standard error. go-plugin is about to replace os.Stderr with a pipe that the host might not
	// read.
	logrus.SetOutput(os.Stderr)
	logrus.SetFormatter(&logrus.JSONFormatter{
		FieldMap:        logFields,
		TimestampFormat: "2006-01-02T15:04:05.000000Z07:00",
	})
	if level, err := logrus.ParseLevel(os.Getenv(levelVariable)); err == nil {
		logrus.SetLevel(level)
	}
	lifeline.SurviveBrokenPipes()
	s := &server{open: open}
	goplugin.Serve(&goplugin.ServeConfig{
		HandshakeConfig: handshake,
		Plugins:         goplugin.PluginSet{pluginName: &grpcPlugin{server: s}},
		Logger:          hclog.NewNullLogger(),
		GRPCServer: func(options []grpc.ServerOption) *grpc.Server {
			server := grpc.NewServer(append(options, grpc.MaxRecvMsgSize(maxMessage),
				grpc.UnaryInterceptor(s.interceptCall), grpc.StreamInterceptor(s.interceptStream))...)
			go func() {
				awaitHostExit()
				server.Stop()
			}()
			return server
		},
	})
	s.shutDown()
	if dir := os.Getenv(goplugin.EnvUnixSocketDir); strings.HasPrefix(filepath.Base(dir), socketDirPrefix) {
		_ = os.Remove(dir) // A host that was killed cannot remove the directory itself.
	}
}

// awaitHostExit blocks until the host's process ends, or this process is signalled to stop.
func awaitHostExit() {
	signalled, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	host, release := lifeline.Hold(signalled)
	defer release()
	<-host.Done()
}

// shutDown closes the provider. It first gives interrupted calls a moment to release what they hold, such as the
// leader lock.
func (s *server) shutDown() {
	done := make(chan struct{})
	go func() {
		defer close(done)
		s.calls.Lock()
		if s.provider != nil {
			_ = s.provider.Close()
		}
	}()
	select {
	case <-done:
	case <-time.After(shutdownGrace):
	}
}

// needsProvider reports whether a gRPC method is a call on the provider, as opposed to Configure or one of go-plugin's
// own services.
func needsProvider(method string) bool {
	inService := strings.HasPrefix(method, "/"+wire.Provider_ServiceDesc.ServiceName+"/")
	return inService && method != wire.Provider_Configure_FullMethodName
}

func (s *server) interceptCall(
	ctx context.Context, request any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler,
) (response any, err error) {
	if !needsProvider(info.FullMethod) {
		return handle(ctx, request)
	}
	// Time out a little before the host does, so that the host receives the provider's own, more specific error.
	if deadline, ok := ctx.Deadline(); ok {
		margin := min(200*time.Millisecond, time.Until(deadline)/10)
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, deadline.Add(-margin))
		defer cancel()
	}
	err = s.withProvider(ctx, func(ctx context.Context) (err error) {
		response, err = handle(ctx, request)
		return err
	})
	return response, err
}

func (s *server) interceptStream(
	service any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handle grpc.StreamHandler,
) error {
	if !needsProvider(info.FullMethod) {
		return handle(service, stream)
	}
	return s.withProvider(stream.Context(), func(ctx context.Context) error {
		return handle(service, fencedStream{ServerStream: stream, ctx: ctx})
	})
}

// withProvider runs a call with its fence if the provider has been configured, keeps the provider open until the call
// returns, and converts the call's error to a gRPC status.
func (s *server) withProvider(ctx context.Context, call func(context.Context) error) error {
	s.calls.RLock()
	defer s.calls.RUnlock()
	if s.provider == nil {
		return toStatus(provider.Errorf(provider.ErrInvalid, "Configure must be the first call"))
	}
	ctx, err := receiveFence(ctx)
	if err == nil {
		err = call(ctx)
	}
	return toStatus(err)
}
