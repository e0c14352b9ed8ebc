package provider

import (
	"context"
	"io"
)

// Access runs commands on nodes, reads their logs and connects to their ports.
type Access interface {
	// Exec runs a command and returns its exit code. A non-zero exit code is not an error.
	Exec(ctx context.Context, request ExecRequest) (int, error)
	// Logs copies a node's output to out.
	Logs(ctx context.Context, request LogsRequest, out io.Writer) error
	// Dial connects to a TCP port of a node. ctx limits only the attempt to connect, not the life of the connection.
	Dial(ctx context.Context, target Target, port int) (Conn, error)
}

// Target selects the node or companion, and the container, that an [Access] call reaches.
type Target struct {
	// Node is the id of a node or, if Companion is set, the name of one of that companion's pods.
	Node string
	// Companion names a [Companion] to reach instead of a node. If Node is empty, its healthiest pod is chosen.
	Companion string
	// Container names a container. It defaults to the main one.
	Container string
}

// ExecRequest is a command to run. Streams that are nil are not connected.
type ExecRequest struct {
	Target
	Command        []string
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// TTY gives the command a terminal. All of its output then goes to Stdout.
	TTY bool
	// Resize carries the terminal's size: first the initial one, then each change.
	Resize <-chan TerminalSize
}

// TerminalSize is the size of a terminal, in characters.
type TerminalSize struct{ Width, Height uint16 }

// LogsRequest selects a node's output.
type LogsRequest struct {
	Target
	// Follow keeps copying new output as it is written.
	Follow bool
	// Tail, if above 0, starts the output that many lines before the end.
	Tail int
}

// Conn is a connection to a port.
type Conn interface {
	io.ReadWriteCloser
	// CloseWrite closes only the sending half of the connection. Reads still work.
	CloseWrite() error
}
