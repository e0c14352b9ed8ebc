package plugin

import (
	"context"

	"github.com/podscale/podscale/plugin/internal/wire"
	"github.com/podscale/podscale/provider"
)

var _ provider.UnplacedTerminator = (*client)(nil)

func (s *server) TerminateUnplaced(ctx context.Context, r *wire.TerminateRequest) (*wire.PlacedNodes, error) {
	terminator, ok := s.provider.(provider.UnplacedTerminator)
	if !ok {
		return nil, provider.Errorf(provider.ErrUnsupported, "this provider cannot terminate only unplaced nodes")
	}
	placed, err := terminator.TerminateUnplaced(ctx, r.Ids...)
	return &wire.PlacedNodes{Ids: placed}, err
}

func (c *client) TerminateUnplaced(ctx context.Context, ids ...string) ([]string, error) {
	placed, err := call(ctx, c, bulkTimeout, stub.TerminateUnplaced, &wire.TerminateRequest{Ids: ids})
	return placed.GetIds(), err
}
