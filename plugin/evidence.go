package plugin

import (
	"context"

	"github.com/podscale/podscale/plugin/internal/wire"
	"github.com/podscale/podscale/provider"
)

var (
	_ provider.EvidenceKeeper = (*client)(nil)

	errNoEvidence = provider.Errorf(provider.ErrUnsupported, "this provider cannot keep the output of failed nodes")
)

func toOutput(o provider.Output) *wire.Output {
	output := &wire.Output{Container: o.Container, Ended: toTime(o.Ended)}
	if o.ExitCode != nil {
		output.ExitCode = new(int32(*o.ExitCode))
	}
	for _, line := range o.Lines {
		output.Lines = append(output.Lines, &wire.OutputLine{At: toTime(line.At), Text: []byte(line.Text)})
	}
	return output
}

func fromOutput(o *wire.Output) provider.Output {
	output := provider.Output{Container: o.Container, Ended: fromTime(o.Ended)}
	if o.ExitCode != nil {
		output.ExitCode = new(int(*o.ExitCode))
	}
	for _, line := range o.Lines {
		output.Lines = append(output.Lines, provider.OutputLine{At: fromTime(line.At), Text: string(line.Text)})
	}
	return output
}

func (s *server) LastOutput(ctx context.Context, r *wire.OutputRequest) (*wire.Output, error) {
	keeper, ok := s.provider.(provider.EvidenceKeeper)
	if !ok {
		return nil, errNoEvidence
	}
	output, err := keeper.LastOutput(ctx, r.Id, int(r.Lines))
	response := toOutput(output)
	response.Failure = toFailure(err)
	return response, nil
}

func (c *client) LastOutput(ctx context.Context, id string, lines int) (provider.Output, error) {
	response, err := call(ctx, c, quickTimeout, stub.LastOutput, &wire.OutputRequest{Id: id, Lines: int64(lines)})
	if err != nil {
		return provider.Output{}, err
	}
	return fromOutput(response), fromFailure(response.Failure)
}

func (s *server) ReadEvidence(ctx context.Context, _ *empty) (*wire.Data, error) {
	keeper, ok := s.provider.(provider.EvidenceKeeper)
	if !ok {
		return nil, errNoEvidence
	}
	evidence, err := keeper.ReadEvidence(ctx)
	return &wire.Data{Data: evidence}, err
}

func (c *client) ReadEvidence(ctx context.Context) ([]byte, error) {
	evidence, err := call(ctx, c, quickTimeout, stub.ReadEvidence, &empty{})
	return evidence.GetData(), err
}

func (s *server) WriteEvidence(ctx context.Context, evidence *wire.Data) (*empty, error) {
	keeper, ok := s.provider.(provider.EvidenceKeeper)
	if !ok {
		return nil, errNoEvidence
	}
	return nil, keeper.WriteEvidence(ctx, evidence.Data)
}

func (c *client) WriteEvidence(ctx context.Context, evidence []byte) error {
	_, err := call(ctx, c, quickTimeout, stub.WriteEvidence, &wire.Data{Data: evidence})
	return err
}
