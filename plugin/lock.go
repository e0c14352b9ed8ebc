package plugin

import (
	"context"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"

	"github.com/podscale/podscale/plugin/internal/wire"
	"github.com/podscale/podscale/provider"
)

// fenceKey is the key of a call's metadata that holds its fence.
const fenceKey = "podscale-fence-bin"

var (
	_ provider.Locker = (*client)(nil)

	errNoLocker = provider.Errorf(provider.ErrUnsupported, "this provider renews its lock itself")
)

// sendFence puts the fence of a context, if it has one, in the metadata of the calls that are made with it.
func sendFence(ctx context.Context) context.Context {
	f, fenced := provider.FenceOf(ctx)
	if !fenced {
		return ctx
	}
	data, _ := proto.Marshal(&wire.Fence{ // Every field is bytes or a number, so this cannot fail.
		Incarnation: []byte(f.Incarnation),
		Change:      []byte(f.Change),
		LastChange:  []byte(f.LastChange),
		Holder:      []byte(f.Holder),
		Term:        int64(f.Term),
	})
	return metadata.AppendToOutgoingContext(ctx, fenceKey, string(data))
}

// receiveFence is the inverse of sendFence.
func receiveFence(ctx context.Context) (context.Context, error) {
	values := metadata.ValueFromIncomingContext(ctx, fenceKey)
	if len(values) == 0 {
		return ctx, nil
	}
	var f wire.Fence
	if err := proto.Unmarshal([]byte(values[0]), &f); err != nil {
		return nil, provider.Errorf(provider.ErrInvalid, "reading the call's fence: %w", err)
	}
	return provider.WithFence(ctx, provider.Fence{
		Incarnation: string(f.Incarnation),
		Change:      string(f.Change),
		LastChange:  string(f.LastChange),
		Holder:      string(f.Holder),
		Term:        int(f.Term),
	}), nil
}

// fencedStream is a stream whose context has its fence.
type fencedStream struct {
	grpc.ServerStream
	ctx context.Context
}

func (s fencedStream) Context() context.Context { return s.ctx }

func toLock(l provider.Lock) *wire.Lock {
	return &wire.Lock{Holder: l.Holder, Term: int64(l.Term), Version: l.Version}
}

func fromLock(l *wire.Lock) provider.Lock {
	return provider.Lock{Holder: l.GetHolder(), Term: int(l.GetTerm()), Version: l.GetVersion()}
}

func (s *server) ReadLock(ctx context.Context, _ *empty) (*wire.Lock, error) {
	locker, ok := s.provider.(provider.Locker)
	if !ok {
		return nil, errNoLocker
	}
	lock, err := locker.ReadLock(ctx)
	return toLock(lock), err
}

func (c *client) ReadLock(ctx context.Context) (provider.Lock, error) {
	lock, err := call(ctx, c, quickTimeout, stub.ReadLock, &empty{})
	return fromLock(lock), err
}

func (s *server) SwapLock(ctx context.Context, wanted *wire.Lock) (*wire.Lock, error) {
	locker, ok := s.provider.(provider.Locker)
	if !ok {
		return nil, errNoLocker
	}
	lock, err := locker.SwapLock(ctx, fromLock(wanted))
	return toLock(lock), err
}

func (c *client) SwapLock(ctx context.Context, wanted provider.Lock) (provider.Lock, error) {
	lock, err := call(ctx, c, quickTimeout, stub.SwapLock, toLock(wanted))
	return fromLock(lock), err
}

func (s *server) CatchUp(ctx context.Context, _ *empty) (*empty, error) {
	locker, ok := s.provider.(provider.Locker)
	if !ok {
		return nil, errNoLocker
	}
	return nil, locker.CatchUp(ctx)
}

func (c *client) CatchUp(ctx context.Context) error {
	_, err := call(ctx, c, bulkTimeout, stub.CatchUp, &empty{})
	return err
}
