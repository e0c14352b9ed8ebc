package plugin

import (
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"time"

	"google.golang.org/grpc"

	"github.com/podscale/podscale/plugin/internal/wire"
	"github.com/podscale/podscale/provider"
)

// stream runs a streaming call. Unlike a unary call, it is not retried if the plugin dies.
func (c *client) stream(ctx context.Context, run func(context.Context, *process) error) error {
	p, err := c.ensureRunning(ctx)
	if err != nil {
		return err
	}
	inner, cancel := context.WithCancel(sendFence(ctx))
	defer cancel()
	err = run(inner, p)
	if errors.Is(err, io.EOF) {
		return nil
	}
	return c.handleError(ctx, p, err)
}

// receive makes a server-streaming call, and passes each message to handle until the stream ends or handle fails.
func receive[In, Out any](
	ctx context.Context,
	c *client,
	method func(stub, context.Context, In, ...grpc.CallOption) (grpc.ServerStreamingClient[Out], error),
	in In,
	handle func(*Out) error,
) error {
	return c.stream(ctx, func(ctx context.Context, p *process) error {
		stream, err := method(p.ProviderClient, ctx, in)
		if err != nil {
			return err
		}
		for {
			out, err := stream.Recv()
			if err != nil {
				return err
			}
			if err := handle(out); err != nil {
				return err
			}
		}
	})
}

func (c *client) Watch(ctx context.Context, notify func(provider.Event)) error {
	return receive(ctx, c, stub.Watch, &empty{}, func(e *wire.Event) error {
		notify(provider.Event{Node: fromNode(e.Node), Deleted: e.Deleted, Synced: e.Synced})
		return nil
	})
}

func (c *client) WatchRecord(ctx context.Context, notify func(provider.Record)) error {
	return receive(ctx, c, stub.WatchRecord, &empty{}, func(r *wire.Record) error {
		notify(fromRecord(r))
		return nil
	})
}

func (c *client) Logs(ctx context.Context, r provider.LogsRequest, out io.Writer) error {
	request := &wire.LogsRequest{Target: toTarget(r.Target), Follow: r.Follow, Tail: int64(r.Tail)}
	return receive(ctx, c, stub.Logs, request, func(chunk *wire.Data) error {
		_, err := out.Write(chunk.Data)
		return err
	})
}

// Lead keeps its stream open after ctx ends, because the lock must be held until work has returned.
func (c *client) Lead(ctx context.Context, holder string, work func(context.Context)) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	return c.stream(context.WithoutCancel(ctx), func(streamCtx context.Context, p *process) error {
		stream, err := p.Lead(streamCtx)
		if err != nil {
			return err
		}
		_ = stream.Send(&wire.Holder{Name: holder}) // If this fails, Recv returns the error.
		workCtx, stop := context.WithCancel(ctx)
		defer stop()
		held := make(chan struct{})
		ended := make(chan error, 1)
		go func() {
			defer stop()
			_, err := stream.Recv()
			if err == nil {
				close(held)
				_, err = stream.Recv()
			}
			ended <- err
		}()
		select {
		case <-held:
			work(workCtx)
		case <-workCtx.Done():
		}
		_ = stream.CloseSend()
		select {
		case err := <-ended:
			return err
		case <-time.After(2 * stopTimeout):
			return provider.Errorf(provider.ErrUnavailable, "%w: it did not release the lock", errPluginStopped)
		}
	})
}

func (c *client) Exec(ctx context.Context, r provider.ExecRequest) (code int, err error) {
	err = c.stream(ctx, func(ctx context.Context, p *process) error {
		stream, err := p.Exec(ctx)
		if err != nil {
			return err
		}
		_ = stream.Send(&wire.ExecInput{Input: &wire.ExecInput_Start{Start: &wire.ExecStart{
			Target: toTarget(r.Target), Command: r.Command, Stdin: r.Stdin != nil, Tty: r.TTY,
		}}})
		sendExecInput(ctx, stream, r)
		for err == nil {
			var output *wire.ExecOutput
			output, err = stream.Recv()
			switch output := output.GetOutput().(type) {
			case *wire.ExecOutput_Stdout:
				err = writeTo(r.Stdout, output.Stdout)
			case *wire.ExecOutput_Stderr:
				err = writeTo(r.Stderr, output.Stderr)
			case *wire.ExecOutput_ExitCode:
				code = int(output.ExitCode)
			}
		}
		return err
	})
	return code, err
}

// writeTo writes data to out, or discards it if out is nil.
func writeTo(out io.Writer, data []byte) (err error) {
	if out != nil {
		_, err = out.Write(data)
	}
	return err
}

// sendExecInput forwards a command's standard input and terminal sizes in the background.
func sendExecInput(ctx context.Context, stream wire.Provider_ExecClient, r provider.ExecRequest) {
	var sending sync.Mutex
	send := func(input *wire.ExecInput) error {
		sending.Lock()
		defer sending.Unlock()
		return stream.Send(input)
	}
	if r.Stdin != nil {
		go func() {
			_, _ = io.Copy(chunkWriter(func(chunk []byte) error {
				return send(&wire.ExecInput{Input: &wire.ExecInput_Stdin{Stdin: chunk}})
			}), r.Stdin)
			_ = send(&wire.ExecInput{Input: &wire.ExecInput_CloseStdin{CloseStdin: true}})
		}()
	}
	go func() {
		for {
			select {
			case size, open := <-r.Resize:
				if !open {
					return
				}
				resize := &wire.TerminalSize{Width: uint32(size.Width), Height: uint32(size.Height)}
				_ = send(&wire.ExecInput{Input: &wire.ExecInput_Resize{Resize: resize}})
			case <-ctx.Done():
				return
			}
		}
	}()
}

func (c *client) Dial(ctx context.Context, target provider.Target, port int) (provider.Conn, error) {
	p, err := c.ensureRunning(ctx)
	if err != nil {
		return nil, err
	}
	// The connection must outlive ctx, so ctx cancels the stream only until Dial returns.
	streamCtx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer context.AfterFunc(ctx, cancel)()
	stream, err := p.Dial(streamCtx)
	if err == nil {
		_ = stream.Send(&wire.DialInput{Target: toTarget(target), Port: int32(port)})
		_, err = stream.Recv()
	}
	if err != nil {
		cancel()
		return nil, c.handleError(ctx, p, err)
	}
	return &streamConn{stream: stream, cancel: cancel}, nil
}

// streamConn is a [provider.Conn] on top of a Dial stream.
type streamConn struct {
	stream wire.Provider_DialClient
	cancel context.CancelFunc
	unread []byte
}

func (s *streamConn) Read(buffer []byte) (int, error) {
	for len(s.unread) == 0 {
		chunk, err := s.stream.Recv()
		if err != nil {
			return 0, fromStatus(err)
		}
		s.unread = chunk.Data
	}
	n := copy(buffer, s.unread)
	s.unread = s.unread[n:]
	return n, nil
}

func (s *streamConn) Write(data []byte) (int, error) {
	n, err := chunkWriter(func(chunk []byte) error { return s.stream.Send(&wire.DialInput{Data: chunk}) }).Write(data)
	if errors.Is(err, io.EOF) {
		err = net.ErrClosed
	}
	return n, err
}

func (s *streamConn) CloseWrite() error { return s.stream.CloseSend() }

func (s *streamConn) Close() error {
	s.cancel()
	return nil
}
