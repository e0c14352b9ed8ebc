package provider

import (
	"context"
	"io"
)

// Access reaches into a node.
type Access interface {
	// Exec runs a command and returns its exit code. A code other than 0 is no error.
	Exec(ctx context.Context, request ExecRequest) (int, error)
	// Logs copies a node's output to out.
	Logs(ctx context.Context, request LogsRequest, out io.Writer) error
	// Dial connects to a TCP port of a node. ctx bounds only the connecting.
	Dial(ctx context.Context, target Target, port int) (Conn, error)
}

// Target is what to reach.
type Target struct {
	Node string
	// Companion reaches one of that companion's pods: Node if that is set, and else the fittest.
	Companion string
	// Container is the node's main one if empty.
	Container string
}

// ExecRequest is a command to run. Streams that are nil are not connected.
type ExecRequest struct {
	Target
	Command        []string
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// TTY gives the command a terminal, whose whole output goes to Stdout.
	TTY bool
	// Resize carries the terminal's size: first the initial one, then each change.
	Resize <-chan TerminalSize
}

// TerminalSize is in characters.
type TerminalSize struct{ Width, Height uint16 }

// LogsRequest selects a node's output.
type LogsRequest struct {
	Target
	Follow bool
	// Tail above 0 starts that many lines before the end.
	Tail int
}

// Conn is a connection to a port.
type Conn interface {
	io.ReadWriteCloser
	// CloseWrite ends the sending half only.
	CloseWrite() error
}
