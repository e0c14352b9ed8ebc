package plugin

import (
	"context"
	"sync"

	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/podscale/podscale/plugin/internal/wire"
	"github.com/podscale/podscale/provider"
)

type empty = emptypb.Empty

// server is the plugin's side of the connection. Its interceptors convert the provider's errors to gRPC statuses.
type server struct {
	wire.UnimplementedProviderServer
	open provider.Opener

	// calls is held for reading by every call, and for writing to open or close the provider.
	calls    sync.RWMutex
	provider provider.Provider
}

func (s *server) Configure(ctx context.Context, c *wire.Config) (*wire.Config, error) {
	if s.configured() {
		return nil, toStatus(provider.Errorf(provider.ErrInvalid, "the plugin is already configured"))
	}
	s.calls.Lock()
	defer s.calls.Unlock()
	opened, err := s.open(ctx, fromConfig(c))
	if err != nil {
		return nil, toStatus(err)
	}
	s.provider = opened
	if pinner, ok := opened.(provider.Pinner); ok {
		return toConfig(pinner.Pinned()), nil
	}
	return c, nil
}

func (s *server) configured() bool {
	s.calls.RLock()
	defer s.calls.RUnlock()
	return s.provider != nil
}

func (s *server) Create(ctx context.Context, r *wire.CreateRequest) (*wire.CreateResponse, error) {
	nodes, err := s.provider.Create(ctx, fromCreateRequest(r))
	return &wire.CreateResponse{Nodes: toNodes(nodes), Failure: toFailure(err)}, nil
}

func (s *server) Terminate(ctx context.Context, r *wire.TerminateRequest) (*empty, error) {
	return nil, s.provider.Terminate(ctx, r.Ids...)
}

func (s *server) List(ctx context.Context, f *wire.Filter) (*wire.Nodes, error) {
	nodes, err := s.provider.List(ctx, fromFilter(f))
	return &wire.Nodes{Nodes: toNodes(nodes)}, err
}

func (s *server) Get(ctx context.Context, r *wire.GetRequest) (*wire.Node, error) {
	node, err := s.provider.Get(ctx, r.Id)
	return toNode(node), err
}

func (s *server) SetTags(ctx context.Context, r *wire.SetTagsRequest) (*empty, error) {
	return nil, s.provider.SetTags(ctx, r.Id, r.Tags)
}

func (s *server) Inspect(ctx context.Context, spec *wire.Spec) (*wire.Inspection, error) {
	inspection, err := s.provider.Inspect(ctx, fromSpec(spec))
	return toInspection(inspection), err
}

func (s *server) Render(ctx context.Context, spec *wire.Spec) (*wire.Data, error) {
	stream, err := s.provider.Render(ctx, fromSpec(spec))
	return &wire.Data{Data: stream}, err
}

func (s *server) Bootstrap(ctx context.Context, r *wire.BootstrapRequest) (*wire.Changes, error) {
	options := provider.BootstrapOptions{DryRun: r.DryRun, FromSource: r.FromSource}
	return toChanges(s.provider.Bootstrap(ctx, fromSpec(r.Spec), options)), nil
}

func (s *server) Teardown(ctx context.Context, r *wire.TeardownRequest) (*wire.Changes, error) {
	return toChanges(s.provider.Teardown(ctx, provider.TeardownOptions{Volumes: r.Volumes})), nil
}

func (s *server) Companions(ctx context.Context, settings *wire.Data) (*wire.CompanionStates, error) {
	states, err := s.provider.Companions(ctx, settings.Data)
	return &wire.CompanionStates{Companions: convertAll(states, toCompanion)}, err
}

func (s *server) Restore(ctx context.Context, spec *wire.Spec) (*wire.Changes, error) {
	return toChanges(s.provider.Restore(ctx, fromSpec(spec))), nil
}

func (s *server) Diagnose(ctx context.Context, spec *wire.Spec) (*wire.Diagnosis, error) {
	diagnosis, err := s.provider.Diagnose(ctx, fromSpec(spec))
	return toDiagnosis(diagnosis), err
}

func (s *server) ReadRecord(ctx context.Context, _ *empty) (*wire.Record, error) {
	record, err := s.provider.ReadRecord(ctx)
	return toRecord(record), err
}

func (s *server) SwapRecord(ctx context.Context, r *wire.Record) (*wire.Record, error) {
	record, err := s.provider.SwapRecord(ctx, fromRecord(r))
	return toRecord(record), err
}

func (s *server) ReadStatus(ctx context.Context, _ *empty) (*wire.Data, error) {
	status, err := s.provider.ReadStatus(ctx)
	return &wire.Data{Data: status}, err
}

func (s *server) WriteStatus(ctx context.Context, status *wire.Data) (*empty, error) {
	return nil, s.provider.WriteStatus(ctx, status.Data)
}

func (s *server) Announce(ctx context.Context, n *wire.Notice) (*empty, error) {
	return nil, s.provider.Announce(ctx, provider.Notice{Reason: n.Reason, Message: n.Message, Warning: n.Warning})
}

func (s *server) Leader(ctx context.Context, _ *empty) (*wire.Holder, error) {
	holder, err := s.provider.Leader(ctx)
	return &wire.Holder{Name: holder}, err
}

func (s *server) ReadArchive(ctx context.Context, files *wire.Archive) (*wire.Data, error) {
	reader, ok := s.provider.(provider.ArchiveReader)
	if !ok {
		return nil, provider.Errorf(provider.ErrUnsupported, "this provider cannot read a stored archive")
	}
	archive, err := reader.ReadArchive(ctx, provider.Files{Digest: files.GetDigest(), Size: int(files.GetSize())})
	return &wire.Data{Data: archive}, err
}

func (s *server) Token(ctx context.Context, _ *empty) (*wire.Data, error) {
	token, err := s.provider.Token(ctx)
	return &wire.Data{Data: []byte(token)}, err
}

func (s *server) Clusters(ctx context.Context, _ *empty) (*wire.ClusterInfos, error) {
	clusters, err := s.provider.Clusters(ctx)
	return &wire.ClusterInfos{Clusters: convertAll(clusters, toClusterInfo)}, err
}
