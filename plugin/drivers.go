package plugin

import (
	"context"
	"io"

	"github.com/podscale/podscale/plugin/internal/wire"
	"github.com/podscale/podscale/provider"
)

var _ provider.JobRunner = (*client)(nil)

func (s *server) AdmitJob(ctx context.Context, setup *wire.JobSetup) (*empty, error) {
	runner, ok := s.provider.(provider.JobRunner)
	if !ok {
		return nil, errNoJobs
	}
	return nil, runner.AdmitJob(ctx, *fromJobSetup(setup))
}

func (c *client) AdmitJob(ctx context.Context, setup provider.JobSetup) error {
	_, err := call(ctx, c, bulkTimeout, stub.AdmitJob, toJobSetup(&setup))
	return err
}

func (s *server) ReleaseJob(ctx context.Context, job *wire.JobRef) (*empty, error) {
	runner, ok := s.provider.(provider.JobRunner)
	if !ok {
		return nil, errNoJobs
	}
	return nil, runner.ReleaseJob(ctx, fromJobRef(job))
}

func (c *client) ReleaseJob(ctx context.Context, job provider.JobRef) error {
	_, err := call(ctx, c, quickTimeout, stub.ReleaseJob, toJobRef(job))
	return err
}

func (s *server) CreateDriver(ctx context.Context, r *wire.CreateDriverRequest) (*wire.Node, error) {
	runner, ok := s.provider.(provider.JobRunner)
	if !ok {
		return nil, errNoJobs
	}
	node, err := runner.CreateDriver(ctx, fromDriverRef(r.Driver), fromDriverTemplate(r.Template))
	return toNode(node), err
}

func (c *client) CreateDriver(
	ctx context.Context, driver provider.DriverRef, template provider.DriverTemplate,
) (provider.Node, error) {
	request := &wire.CreateDriverRequest{Driver: toDriverRef(driver), Template: toDriverTemplate(template)}
	node, err := call(ctx, c, quickTimeout, stub.CreateDriver, request)
	return fromNode(node), err
}

func (s *server) StartDriver(ctx context.Context, r *wire.StartDriverRequest) (*empty, error) {
	runner, ok := s.provider.(provider.JobRunner)
	if !ok {
		return nil, errNoJobs
	}
	return nil, runner.StartDriver(ctx, fromDriverRef(r.Driver), r.Instance)
}

func (c *client) StartDriver(ctx context.Context, driver provider.DriverRef, instance string) error {
	request := &wire.StartDriverRequest{Driver: toDriverRef(driver), Instance: instance}
	_, err := call(ctx, c, quickTimeout, stub.StartDriver, request)
	return err
}

func (s *server) GetDriver(ctx context.Context, driver *wire.DriverRef) (*wire.Node, error) {
	runner, ok := s.provider.(provider.JobRunner)
	if !ok {
		return nil, errNoJobs
	}
	node, err := runner.GetDriver(ctx, fromDriverRef(driver))
	return toNode(node), err
}

func (c *client) GetDriver(ctx context.Context, driver provider.DriverRef) (provider.Node, error) {
	node, err := call(ctx, c, quickTimeout, stub.GetDriver, toDriverRef(driver))
	return fromNode(node), err
}

func (s *server) WatchDrivers(job *wire.JobRef, stream wire.Provider_WatchDriversServer) error {
	runner, ok := s.provider.(provider.JobRunner)
	if !ok {
		return errNoJobs
	}
	return runner.WatchDrivers(stream.Context(), fromJobRef(job), func(e provider.Event) {
		// A send fails only when its stream has ended, which also ends the watch.
		_ = stream.Send(&wire.Event{Node: toNode(e.Node), Deleted: e.Deleted, Synced: e.Synced})
	})
}

func (c *client) WatchDrivers(ctx context.Context, job provider.JobRef, notify func(provider.Event)) error {
	return receive(ctx, c, stub.WatchDrivers, toJobRef(job), func(e *wire.Event) error {
		notify(provider.Event{Node: fromNode(e.Node), Deleted: e.Deleted, Synced: e.Synced})
		return nil
	})
}

func (s *server) DeleteDriver(ctx context.Context, r *wire.DeleteDriverRequest) (*empty, error) {
	runner, ok := s.provider.(provider.JobRunner)
	if !ok {
		return nil, errNoJobs
	}
	return nil, runner.DeleteDriver(ctx, fromDriverRef(r.Driver), r.Hurry)
}

func (c *client) DeleteDriver(ctx context.Context, driver provider.DriverRef, hurry bool) error {
	request := &wire.DeleteDriverRequest{Driver: toDriverRef(driver), Hurry: hurry}
	_, err := call(ctx, c, quickTimeout, stub.DeleteDriver, request)
	return err
}

func (s *server) DriverLog(r *wire.DriverLogRequest, stream wire.Provider_DriverLogServer) error {
	runner, ok := s.provider.(provider.JobRunner)
	if !ok {
		return errNoJobs
	}
	request := provider.DriverLogRequest{DriverRef: fromDriverRef(r.Driver), Since: fromTime(r.Since), Follow: r.Follow}
	out := chunkWriter(func(chunk []byte) error { return stream.Send(&wire.Data{Data: chunk}) })
	return runner.DriverLog(stream.Context(), request, out)
}

func (c *client) DriverLog(ctx context.Context, r provider.DriverLogRequest, out io.Writer) error {
	request := &wire.DriverLogRequest{Driver: toDriverRef(r.DriverRef), Since: toTime(r.Since), Follow: r.Follow}
	return receive(ctx, c, stub.DriverLog, request, func(chunk *wire.Data) error {
		_, err := out.Write(chunk.Data)
		return err
	})
}

func toDriverRef(d provider.DriverRef) *wire.DriverRef {
	return &wire.DriverRef{Job: toJobRef(d.JobRef), Attempt: int32(d.Attempt)}
}

func fromDriverRef(d *wire.DriverRef) provider.DriverRef {
	return provider.DriverRef{JobRef: fromJobRef(d.GetJob()), Attempt: int(d.GetAttempt())}
}

func toDriverTemplate(t provider.DriverTemplate) *wire.DriverTemplate {
	return &wire.DriverTemplate{
		Template:            toTemplate(t.Template),
		Settings:            t.Settings,
		WithoutAccelerators: t.WithoutAccelerators,
		LogVolume:           t.LogVolume,
		Tags:                t.Tags,
	}
}

func fromDriverTemplate(t *wire.DriverTemplate) provider.DriverTemplate {
	return provider.DriverTemplate{
		Template:            fromTemplate(t.GetTemplate()),
		Settings:            t.GetSettings(),
		WithoutAccelerators: t.GetWithoutAccelerators(),
		LogVolume:           t.GetLogVolume(),
		Tags:                t.GetTags(),
	}
}

func toJobSetup(s *provider.JobSetup) *wire.JobSetup {
	if s == nil {
		return nil
	}
	return &wire.JobSetup{
		Job:      toJobRef(s.JobRef),
		Attempts: int32(s.Attempts),
		Inputs:   s.Inputs,
		Driver:   toDriverTemplate(s.Driver),
	}
}

func fromJobSetup(s *wire.JobSetup) *provider.JobSetup {
	if s == nil {
		return nil
	}
	return &provider.JobSetup{
		JobRef:   fromJobRef(s.Job),
		Attempts: int(s.Attempts),
		Inputs:   s.Inputs,
		Driver:   fromDriverTemplate(s.Driver),
	}
}
