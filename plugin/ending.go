package plugin

import (
	"context"

	"github.com/podscale/podscale/plugin/internal/wire"
	"github.com/podscale/podscale/provider"
)

var (
	_ provider.Ender = (*client)(nil)

	errCannotEnd = provider.Errorf(provider.ErrUnsupported, "this provider cannot let a cluster end by itself")
)

func (s *server) End(ctx context.Context, ending *wire.Data) (*empty, error) {
	ender, ok := s.provider.(provider.Ender)
	if !ok {
		return nil, errCannotEnd
	}
	return nil, ender.End(ctx, ending.Data)
}

func (c *client) End(ctx context.Context, ending []byte) error {
	_, err := call(ctx, c, bulkTimeout, stub.End, &wire.Data{Data: ending})
	return err
}

func (s *server) ReadEnding(ctx context.Context, _ *empty) (*wire.Data, error) {
	ender, ok := s.provider.(provider.Ender)
	if !ok {
		return nil, errCannotEnd
	}
	ending, err := ender.ReadEnding(ctx)
	return &wire.Data{Data: ending}, err
}

func (c *client) ReadEnding(ctx context.Context) ([]byte, error) {
	ending, err := call(ctx, c, quickTimeout, stub.ReadEnding, &empty{})
	return ending.GetData(), err
}
