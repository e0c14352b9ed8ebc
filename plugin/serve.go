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

// Serve is the main function of a provider plugin. It returns when the host has finished, or has died.
// What the provider writes to logrus' standard logger appears in the host's log.
func Serve(open provider.Opener) {
	// go-plugin is about to point os.Stderr at a pipe that a host need not drain.
	logrus.SetOutput(os.Stderr)
	logrus.SetFormatter(&logrus.JSONFormatter{FieldMap: logFields, TimestampFormat: "2006-01-02T15:04:05.000000Z07:00"})
	if level, err := logrus.ParseLevel(os.Getenv(levelVariable)); err == nil {
		logrus.SetLevel(level)
	}
	lifeline.SurviveBrokenPipes()
	s := &server{open: open}
	goplugin.Serve(&goplugin.ServeConfig{
		HandshakeConfig: handshake,
		Plugins:         goplugin.PluginSet{pluginName: &glue{server: s}},
		Logger:          hclog.NewNullLogger(),
		GRPCServer: func(options []grpc.ServerOption) *grpc.Server {
			server := grpc.NewServer(append(options, grpc.MaxRecvMsgSize(maxMessage),
				grpc.UnaryInterceptor(s.interceptCall), grpc.StreamInterceptor(s.interceptStream))...)
			go func() {
				awaitEndOfHost()
				server.Stop()
			}()
			return server
		},
	})
	s.finish()
	if dir := os.Getenv(goplugin.EnvUnixSocketDir); strings.HasPrefix(filepath.Base(dir), socketDirPrefix) {
		_ = os.Remove(dir) // a host that was killed cannot
	}
}

func awaitEndOfHost() {
	signalled, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	host, release := lifeline.Hold(signalled)
	defer release()
	<-host.Done()
}

// finish gives the calls that were cut off a moment to release what they hold, such as the lock.
func (s *server) finish() {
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
	case <-time.After(1500 * time.Millisecond):
	}
}

func ours(method string) bool {
	return strings.HasPrefix(method, "/"+wire.Provider_ServiceDesc.ServiceName+"/") && method != wire.Provider_Configure_FullMethodName
}

func (s *server) interceptCall(ctx context.Context, request any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (response any, err error) {
	if !ours(info.FullMethod) {
		return handle(ctx, request)
	}
	// Ending a little before the host's deadline lets the provider's own explanation reach it.
	if deadline, ok := ctx.Deadline(); ok {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, deadline.Add(-min(200*time.Millisecond, time.Until(deadline)/10)))
		defer cancel()
	}
	err = s.guard(func() (err error) {
		response, err = handle(ctx, request)
		return err
	})
	return response, err
}

func (s *server) interceptStream(service any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
	if !ours(info.FullMethod) {
		return handle(service, stream)
	}
	return s.guard(func() error { return handle(service, stream) })
}

func (s *server) guard(call func() error) error {
	s.calls.RLock()
	defer s.calls.RUnlock()
	if s.provider == nil {
		return toStatus(provider.Errorf(provider.ErrInvalid, "Configure must be the first call"))
	}
	return toStatus(call())
}
