// Package plugin runs a provider in a process of its own, by hashicorp/go-plugin over gRPC.
//
// A plugin's main calls [Serve]. A host calls [Load], and gets a [provider.Provider] that restarts the
// process if it dies. The wire format is in proto/v1.
package plugin

import (
	"context"

	goplugin "github.com/hashicorp/go-plugin"
	"google.golang.org/grpc"

	"github.com/podscale/podscale/plugin/internal/wire"
)

const (
	pluginName = "provider"
	// levelVariable tells the plugin how much to log.
	levelVariable = "PODSCALE_PLUGIN_LOG_LEVEL"
	// maxMessage has room for a list of the largest cluster.
	maxMessage = 256 << 20
	// chunkSize bounds one message of a stream of bytes.
	chunkSize = 32 << 10
)

var handshake = goplugin.HandshakeConfig{ProtocolVersion: 1, MagicCookieKey: "PODSCALE_PLUGIN", MagicCookieValue: "provider"}

type glue struct {
	goplugin.NetRPCUnsupportedPlugin
	server wire.ProviderServer
}

func (g *glue) GRPCServer(_ *goplugin.GRPCBroker, s *grpc.Server) error {
	wire.RegisterProviderServer(s, g.server)
	return nil
}

func (g *glue) GRPCClient(_ context.Context, _ *goplugin.GRPCBroker, conn *grpc.ClientConn) (any, error) {
	return wire.NewProviderClient(conn), nil
}

// chunkWriter turns writes into messages.
type chunkWriter func(chunk []byte) error

func (send chunkWriter) Write(data []byte) (int, error) {
	for sent := 0; sent < len(data); sent += chunkSize {
		if err := send(data[sent:min(sent+chunkSize, len(data))]); err != nil {
			return sent, err
		}
	}
	return len(data), nil
}
