package plugin

import (
	"context"
	"io"
	"sync"

	"github.com/podscale/podscale/plugin/internal/wire"
	"github.com/podscale/podscale/provider"
)

// The callbacks in this file ignore the errors of Send. A send fails only when its stream has ended, which also cancels
// the context of the provider's call.

func (s *server) Watch(_ *empty, stream wire.Provider_WatchServer) error {
	return s.provider.Watch(stream.Context(), func(e provider.Event) {
		_ = stream.Send(&wire.Event{Node: toNode(e.Node), Deleted: e.Deleted, Synced: e.Synced})
	})
}

func (s *server) WatchRecord(_ *empty, stream wire.Provider_WatchRecordServer) error {
	return s.provider.WatchRecord(stream.Context(), func(r provider.Record) { _ = stream.Send(toRecord(r)) })
}

func (s *server) Lead(stream wire.Provider_LeadServer) error {
	holder, err := stream.Recv()
	if err != nil {
		return err
	}
	ctx, release := context.WithCancel(stream.Context())
	defer release()
	go func() {
		defer release()
		_, _ = stream.Recv() // This returns when the host closes its side to release the lock.
	}()
	return s.provider.Lead(ctx, holder.Name, func(ctx context.Context) {
		_ = stream.Send(nil) // The empty message tells the host that the lock is held.
		<-ctx.Done()
	})
}

func (s *server) Logs(r *wire.LogsRequest, stream wire.Provider_LogsServer) error {
	request := provider.LogsRequest{Target: fromTarget(r.Target), Follow: r.Follow, Tail: int(r.Tail)}
	out := chunkWriter(func(chunk []byte) error { return stream.Send(&wire.Data{Data: chunk}) })
	return s.provider.Logs(stream.Context(), request, out)
}

func (s *server) Dial(stream wire.Provider_DialServer) error {
	first, err := stream.Recv()
	if err != nil {
		return err
	}
	conn, err := s.provider.Dial(stream.Context(), fromTarget(first.Target), int(first.Port))
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(stream.Context(), func() { _ = conn.Close() })()
	// The empty message tells the host that the port is connected.
	if err := stream.Send(&wire.Data{}); err != nil {
		return err
	}
	go func() {
		for {
			input, err := stream.Recv()
			if err == nil {
				_, err = conn.Write(input.Data)
			}
			if err != nil {
				_ = conn.CloseWrite()
				return
			}
		}
	}()
	_, err = io.Copy(chunkWriter(func(chunk []byte) error { return stream.Send(&wire.Data{Data: chunk}) }), conn)
	return err
}

func (s *server) Exec(stream wire.Provider_ExecServer) error {
	first, err := stream.Recv()
	if err != nil {
		return err
	}
	var sending sync.Mutex
	send := func(output *wire.ExecOutput) error {
		sending.Lock()
		defer sending.Unlock()
		return stream.Send(output)
	}
	start := first.GetStart()
	resize := make(chan provider.TerminalSize, 1)
	request := provider.ExecRequest{
		Target:  fromTarget(start.GetTarget()),
		Command: start.GetCommand(),
		TTY:     start.GetTty(),
		Resize:  resize,
		Stdout: chunkWriter(func(chunk []byte) error {
			return send(&wire.ExecOutput{Output: &wire.ExecOutput_Stdout{Stdout: chunk}})
		}),
		Stderr: chunkWriter(func(chunk []byte) error {
			return send(&wire.ExecOutput{Output: &wire.ExecOutput_Stderr{Stderr: chunk}})
		}),
	}
	stdin, feed := io.Pipe()
	defer stdin.Close()
	if start.GetStdin() {
		request.Stdin = stdin
	}
	go receiveExecInput(stream, feed, resize)
	code, err := s.provider.Exec(stream.Context(), request)
	if err != nil {
		return err
	}
	return send(&wire.ExecOutput{Output: &wire.ExecOutput_ExitCode{ExitCode: int32(code)}})
}

// receiveExecInput passes the host's standard input and terminal sizes to a command, until the stream ends.
func receiveExecInput(stream wire.Provider_ExecServer, stdin io.WriteCloser, resize chan provider.TerminalSize) {
	defer stdin.Close()
	for {
		input, err := stream.Recv()
		switch {
		case err != nil:
			return
		case input.GetCloseStdin():
			_ = stdin.Close()
		case input.GetResize() != nil:
			select { // Drop a size that has not been read yet, since only the newest matters.
			case <-resize:
			default:
			}
			size := input.GetResize()
			resize <- provider.TerminalSize{Width: uint16(size.Width), Height: uint16(size.Height)}
		default:
			_, _ = stdin.Write(input.GetStdin()) // This fails only after the command has ended.
		}
	}
}
