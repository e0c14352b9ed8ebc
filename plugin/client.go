package plugin

import (
	"context"
	"errors"

	"google.golang.org/grpc"

	"github.com/podscale/podscale/plugin/internal/wire"
	"github.com/podscale/podscale/provider"
)

// stub shortens the method expressions, such as stub.List, that are passed to call and receive.
type stub = wire.ProviderClient

func (c *client) Create(ctx context.Context, r provider.CreateRequest) ([]provider.Node, error) {
	attempts := 0
	create := func(
		s stub, ctx context.Context, in *wire.CreateRequest, _ ...grpc.CallOption,
	) (*wire.CreateResponse, error) {
		attempts++
		return s.Create(ctx, in)
	}
	response, err := call(ctx, c, bulkTimeout, create, toCreateRequest(r))
	// The provider's own error arrives inside the response. So the outcome is unknown if there is no response, or if
	// the plugin died in an earlier attempt and its replacement could not check which nodes that attempt created.
	indeterminate := err != nil && !errors.Is(err, provider.ErrInvalid)
	if err == nil {
		err = fromFailure(response.Failure)
		indeterminate = attempts > 1 && errors.Is(err, provider.ErrUnavailable)
	}
	if indeterminate {
		err = provider.Errorf(provider.ErrIndeterminate, "creating nodes of type %s: %w", r.Template.Type, err)
	}
	return fromNodes(response.GetNodes()), err
}

func (c *client) Terminate(ctx context.Context, ids ...string) error {
	_, err := call(ctx, c, bulkTimeout, stub.Terminate, &wire.TerminateRequest{Ids: ids})
	return err
}

func (c *client) List(ctx context.Context, f provider.Filter) ([]provider.Node, error) {
	response, err := call(ctx, c, quickTimeout, stub.List, toFilter(f))
	return fromNodes(response.GetNodes()), err
}

func (c *client) Get(ctx context.Context, id string) (provider.Node, error) {
	node, err := call(ctx, c, quickTimeout, stub.Get, &wire.GetRequest{Id: id})
	return fromNode(node), err
}

func (c *client) SetTags(ctx context.Context, id string, tags map[string]string) error {
	_, err := call(ctx, c, quickTimeout, stub.SetTags, &wire.SetTagsRequest{Id: id, Tags: tags})
	return err
}

func (c *client) Inspect(ctx context.Context, spec provider.Spec) (provider.Inspection, error) {
	inspection, err := call(ctx, c, quickTimeout, stub.Inspect, toSpec(spec))
	return fromInspection(inspection), err
}

func (c *client) Render(ctx context.Context, spec provider.Spec) ([]byte, error) {
	stream, err := call(ctx, c, quickTimeout, stub.Render, toSpec(spec))
	return stream.GetData(), err
}

func (c *client) Bootstrap(
	ctx context.Context, spec provider.Spec, options provider.BootstrapOptions,
) ([]provider.Change, error) {
	request := &wire.BootstrapRequest{Spec: toSpec(spec), DryRun: options.DryRun, FromSource: options.FromSource}
	return fromChanges(call(ctx, c, bulkTimeout, stub.Bootstrap, request))
}

func (c *client) Teardown(ctx context.Context, options provider.TeardownOptions) ([]provider.Change, error) {
	return fromChanges(call(ctx, c, bulkTimeout, stub.Teardown, &wire.TeardownRequest{Volumes: options.Volumes}))
}

func (c *client) Companions(ctx context.Context, settings []byte) ([]provider.Companion, error) {
	states, err := call(ctx, c, quickTimeout, stub.Companions, &wire.Data{Data: settings})
	return convertAll(states.GetCompanions(), fromCompanion), err
}

func (c *client) Restore(ctx context.Context, spec provider.Spec) ([]provider.Change, error) {
	return fromChanges(call(ctx, c, bulkTimeout, stub.Restore, toSpec(spec)))
}

func (c *client) Diagnose(ctx context.Context, spec provider.Spec) (provider.Diagnosis, error) {
	diagnosis, err := call(ctx, c, quickTimeout, stub.Diagnose, toSpec(spec))
	return fromDiagnosis(diagnosis), err
}

func (c *client) ReadRecord(ctx context.Context) (provider.Record, error) {
	record, err := call(ctx, c, quickTimeout, stub.ReadRecord, &empty{})
	return fromRecord(record), err
}

func (c *client) SwapRecord(ctx context.Context, r provider.Record) (provider.Record, error) {
	record, err := call(ctx, c, quickTimeout, stub.SwapRecord, toRecord(r))
	return fromRecord(record), err
}

func (c *client) ReadStatus(ctx context.Context) ([]byte, error) {
	status, err := call(ctx, c, quickTimeout, stub.ReadStatus, &empty{})
	return status.GetData(), err
}

func (c *client) WriteStatus(ctx context.Context, status []byte) error {
	_, err := call(ctx, c, quickTimeout, stub.WriteStatus, &wire.Data{Data: status})
	return err
}

func (c *client) Announce(ctx context.Context, n provider.Notice) error {
	notice := &wire.Notice{Reason: n.Reason, Message: n.Message, Warning: n.Warning}
	_, err := call(ctx, c, quickTimeout, stub.Announce, notice)
	return err
}

func (c *client) Leader(ctx context.Context) (string, error) {
	holder, err := call(ctx, c, quickTimeout, stub.Leader, &empty{})
	return holder.GetName(), err
}

func (c *client) ReadArchive(ctx context.Context, files provider.Files) ([]byte, error) {
	request := &wire.Archive{Digest: files.Digest, Size: int64(files.Size)}
	archive, err := call(ctx, c, bulkTimeout, stub.ReadArchive, request)
	return archive.GetData(), err
}

func (c *client) Token(ctx context.Context) (string, error) {
	token, err := call(ctx, c, quickTimeout, stub.Token, &empty{})
	return string(token.GetData()), err
}

func (c *client) Clusters(ctx context.Context) ([]provider.ClusterInfo, error) {
	infos, err := call(ctx, c, quickTimeout, stub.Clusters, &empty{})
	return convertAll(infos.GetClusters(), fromClusterInfo), err
}
