package framework

import (
	"context"
	"net"
	"time"

	"github.com/podscale/podscale/provider"
)

// Dial connects to a node's port in the form that gRPC and HTTP clients want.
func Dial(ctx context.Context, access provider.Access, node string, port int) (net.Conn, error) {
	conn, err := access.Dial(ctx, provider.Target{Node: node}, port)
	if err != nil {
		return nil, err
	}
	return netConn{conn}, nil
}

// netConn ignores deadlines. Both clients end a call that takes too long by closing its connection.
type netConn struct{ provider.Conn }

func (netConn) LocalAddr() net.Addr              { return &net.TCPAddr{} }
func (netConn) RemoteAddr() net.Addr             { return &net.TCPAddr{} }
func (netConn) SetDeadline(time.Time) error      { return nil }
func (netConn) SetReadDeadline(time.Time) error  { return nil }
func (netConn) SetWriteDeadline(time.Time) error { return nil }
