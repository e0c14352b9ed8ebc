package plugin

import (
	"context"
	"errors"

	"google.golang.org/grpc"

	"github.com/podscale/podscale/plugin/internal/wire"
	"github.com/podscale/podscale/provider"
)

type stub = wire.ProviderClient

func (c *client) Create(ctx context.Context, r provider.CreateRequest) ([]provider.Node, error) {
	attempts := 0
	response, err := call(ctx, c, bulkCall, func(s stub, ctx context.Context, in *wire.CreateRequest, _ ...grpc.CallOption) (*wire.CreateResponse, error) {
		attempts++
		return s.Create(ctx, in)
	}, &wire.CreateRequest{Id: r.ID, Count: int64(r.Count), Template: toTemplate(r.Template), Tags: r.Tags, Settings: r.Settings})
	// The provider's own verdict comes in the response. Without one, or if it could not look at what a dead plugin did, nothing is known.
	unknown := err != nil && !errors.Is(err, provider.ErrInvalid)
	if err == nil {
		err = fromFailure(response.Failure)
		unknown = attempts > 1 && errors.Is(err, provider.ErrUnavailable)
	}
	if unknown {
		err = provider.Errorf(provider.ErrIndeterminate, "creating nodes of type %s: %w", r.Template.Type, err)
	}
	return fromNodes(response.GetNodes()), err
}

func (c *client) Terminate(ctx context.Context, ids ...string) error {
	_, err := call(ctx, c, bulkCall, stub.Terminate, &wire.TerminateRequest{Ids: ids})
	return err
}

func (c *client) List(ctx context.Context, f provider.Filter) ([]provider.Node, error) {
	response, err := call(ctx, c, quickCall, stub.List, &wire.Filter{Tags: f.Tags, LabelSelector: f.LabelSelector, FieldSelector: f.FieldSelector, All: f.All})
	return fromNodes(response.GetNodes()), err
}

func (c *client) Get(ctx context.Context, id string) (provider.Node, error) {
	node, err := call(ctx, c, quickCall, stub.Get, &wire.GetRequest{Id: id})
	return fromNode(node), err
}

func (c *client) SetTags(ctx context.Context, id string, tags map[string]string) error {
	_, err := call(ctx, c, quickCall, stub.SetTags, &wire.SetTagsRequest{Id: id, Tags: tags})
	return err
}

func (c *client) Inspect(ctx context.Context, spec provider.Spec) (provider.Inspection, error) {
	inspection, err := call(ctx, c, quickCall, stub.Inspect, toSpec(spec))
	return fromInspection(inspection), err
}

func (c *client) Render(ctx context.Context, spec provider.Spec) ([]byte, error) {
	stream, err := call(ctx, c, quickCall, stub.Render, toSpec(spec))
	return stream.GetData(), err
}

func (c *client) Bootstrap(ctx context.Context, spec provider.Spec, options provider.BootstrapOptions) ([]provider.Change, error) {
	return fromChanges(call(ctx, c, bulkCall, stub.Bootstrap, &wire.BootstrapRequest{Spec: toSpec(spec), DryRun: options.DryRun}))
}

func (c *client) Teardown(ctx context.Context, options provider.TeardownOptions) ([]provider.Change, error) {
	return fromChanges(call(ctx, c, bulkCall, stub.Teardown, &wire.TeardownRequest{Volumes: options.Volumes}))
}

func (c *client) Companions(ctx context.Context, settings []byte) ([]provider.Companion, error) {
	states, err := call(ctx, c, quickCall, stub.Companions, &wire.Data{Data: settings})
	return each(states.GetCompanions(), fromCompanion), err
}

func (c *client) Restore(ctx context.Context, spec provider.Spec) ([]provider.Change, error) {
	return fromChanges(call(ctx, c, bulkCall, stub.Restore, toSpec(spec)))
}

func (c *client) Diagnose(ctx context.Context, spec provider.Spec) (provider.Diagnosis, error) {
	diagnosis, err := call(ctx, c, quickCall, stub.Diagnose, toSpec(spec))
	return provider.Diagnosis{Remedy: diagnosis.GetRemedy(), Checks: each(diagnosis.GetChecks(), func(c *wire.Check) provider.Check {
		return provider.Check{Name: c.Name, OK: c.Ok, Detail: c.Detail, Optional: c.Optional}
	})}, err
}

func (c *client) ReadRecord(ctx context.Context) (provider.Record, error) {
	record, err := call(ctx, c, quickCall, stub.ReadRecord, &empty{})
	return fromRecord(record), err
}

func (c *client) SwapRecord(ctx context.Context, r provider.Record) (provider.Record, error) {
	record, err := call(ctx, c, quickCall, stub.SwapRecord, toRecord(r))
	return fromRecord(record), err
}

func (c *client) ReadStatus(ctx context.Context) ([]byte, error) {
	status, err := call(ctx, c, quickCall, stub.ReadStatus, &empty{})
	return status.GetData(), err
}

func (c *client) WriteStatus(ctx context.Context, status []byte) error {
	_, err := call(ctx, c, quickCall, stub.WriteStatus, &wire.Data{Data: status})
	return err
}

func (c *client) Announce(ctx context.Context, n provider.Notice) error {
	_, err := call(ctx, c, quickCall, stub.Announce, &wire.Notice{Reason: n.Reason, Message: n.Message, Warning: n.Warning})
	return err
}

func (c *client) Leader(ctx context.Context) (string, error) {
	holder, err := call(ctx, c, quickCall, stub.Leader, &empty{})
	return holder.GetName(), err
}

func (c *client) Token(ctx context.Context) (string, error) {
	token, err := call(ctx, c, quickCall, stub.Token, &empty{})
	return string(token.GetData()), err
}

func (c *client) Clusters(ctx context.Context) ([]provider.ClusterInfo, error) {
	infos, err := call(ctx, c, quickCall, stub.Clusters, &empty{})
	return each(infos.GetClusters(), func(c *wire.ClusterInfo) provider.ClusterInfo {
		return provider.ClusterInfo{Name: c.Name, Created: fromTime(c.Created), Nodes: int(c.Nodes), GPUs: c.Gpus, Leader: c.Leader}
	}), err
}
