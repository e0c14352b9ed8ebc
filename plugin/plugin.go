// Package plugin runs a provider in a separate process, using hashicorp/go-plugin over gRPC.
//
// A plugin's main function calls [Serve]. The host, which is the program that uses the provider, calls [Load] and
// gets a [provider.Provider] that restarts the plugin if it dies. The wire format is in proto/v1.
package plugin

import (
	"context"

	goplugin "github.com/hashicorp/go-plugin"
	"google.golang.org/grpc"

	"github.com/podscale/podscale/plugin/internal/wire"
)

const (
	pluginName = "provider"
	// levelVariable is the environment variable that passes the host's log level to the plugin.
	levelVariable = "PODSCALE_PLUGIN_LOG_LEVEL"
	// maxMessage is the size limit of a gRPC message. It is large enough to list the nodes of the largest cluster.
	maxMessage = 256 << 20
	// chunkSize is the most bytes that one message of a byte stream carries.
	chunkSize = 32 << 10
)

var handshake = goplugin.HandshakeConfig{
	ProtocolVersion:  1,
	MagicCookieKey:   "PODSCALE_PLUGIN",
	MagicCookieValue: "provider",
}

// grpcPlugin registers the provider service with go-plugin. server is nil in the host.
type grpcPlugin struct {
	goplugin.NetRPCUnsupportedPlugin
	server wire.ProviderServer
}

func (g *grpcPlugin) GRPCServer(_ *goplugin.GRPCBroker, s *grpc.Server) error {
	wire.RegisterProviderServer(s, g.server)
	return nil
}

func (g *grpcPlugin) GRPCClient(_ context.Context, _ *goplugin.GRPCBroker, conn *grpc.ClientConn) (any, error) {
	return wire.NewProviderClient(conn), nil
}

// chunkWriter is an io.Writer that sends each write as messages of at most chunkSize bytes.
type chunkWriter func(chunk []byte) error

func (send chunkWriter) Write(data []byte) (int, error) {
	for sent := 0; sent < len(data); sent += chunkSize {
		if err := send(data[sent:min(sent+chunkSize, len(data))]); err != nil {
			return sent, err
		}
	}
	return len(data), nil
}
