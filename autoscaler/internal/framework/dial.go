package framework

import (
	"context"
	"net"
	"time"

	"github.com/podscale/podscale/provider"
)

// Dial connects to a port of a node, and returns the connection as the net.Conn that gRPC and HTTP clients need.
func Dial(ctx context.Context, access provider.Access, node string, port int) (net.Conn, error) {
	conn, err := access.Dial(ctx, provider.Target{Node: node}, port)
	if err != nil {
		return nil, err
	}
	return netConn{conn}, nil
}

// netConn adapts a provider's connection to net.Conn. It can ignore deadlines, because the gRPC and HTTP clients both
// end a call that takes too long by closing the connection.
type netConn struct{ provider.Conn }

func (netConn) LocalAddr() net.Addr              { return &net.TCPAddr{} }
func (netConn) RemoteAddr() net.Addr             { return &net.TCPAddr{} }
func (netConn) SetDeadline(time.Time) error      { return nil }
func (netConn) SetReadDeadline(time.Time) error  { return nil }
func (netConn) SetWriteDeadline(time.Time) error { return nil }
