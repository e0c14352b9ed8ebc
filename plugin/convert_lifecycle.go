package plugin

import (
	"github.com/podscale/podscale/plugin/internal/wire"
	"github.com/podscale/podscale/provider"
)

func toSpec(s provider.Spec) *wire.Spec {
	spec := &wire.Spec{
		Settings:  s.Settings,
		Templates: convertAll(s.Templates, toTemplate),
		Record:    s.Record,
		Files:     s.Files,
		Job:       toJobSetup(s.Job),
		Notes:     s.Notes,

		NetworkPolicy: toNetworkPolicy(s.NetworkPolicy),
		Client:        toProcess(s.Client),
		Served:        convertAll(s.Served, toPort),
	}
	if a := s.Autoscaler; a != nil {
		spec.Autoscaler = &wire.Autoscaler{
			Image:       a.Image,
			Programs:    convertAll(a.Programs, toPrograms),
			Args:        a.Args,
			HealthPort:  int32(a.HealthPort),
			Exec:        a.Exec,
			EndsCluster: a.EndsCluster,
			Source:      a.Source,
		}
	}
	return spec
}

func fromSpec(s *wire.Spec) provider.Spec {
	spec := provider.Spec{
		Settings:  s.GetSettings(),
		Templates: convertAll(s.GetTemplates(), fromTemplate),
		Record:    s.GetRecord(),
		Files:     s.GetFiles(),
		Job:       fromJobSetup(s.GetJob()),
		Notes:     s.GetNotes(),

		NetworkPolicy: fromNetworkPolicy(s.GetNetworkPolicy()),
		Client:        fromProcess(s.GetClient()),
		Served:        convertAll(s.GetServed(), fromPort),
	}
	if a := s.GetAutoscaler(); a != nil {
		spec.Autoscaler = &provider.Autoscaler{
			Image:       a.Image,
			Args:        a.Args,
			HealthPort:  int(a.HealthPort),
			Exec:        a.Exec,
			Programs:    convertAll(a.Programs, fromPrograms),
			EndsCluster: a.EndsCluster,
			Source:      a.Source,
		}
	}
	return spec
}

func toPrograms(p provider.Programs) *wire.Programs {
	return &wire.Programs{Architecture: p.Architecture, Archive: p.Archive}
}

func fromPrograms(p *wire.Programs) provider.Programs {
	return provider.Programs{Architecture: p.Architecture, Archive: p.Archive}
}

func toTemplate(t provider.Template) *wire.Template {
	return &wire.Template{
		Type:    t.Type,
		Role:    string(t.Role),
		Config:  t.Config,
		Hosts:   int32(t.Hosts),
		Process: toProcess(t.Process),
		Queue:   t.Queue,
	}
}

func fromTemplate(t *wire.Template) provider.Template {
	return provider.Template{
		Type:    t.GetType(),
		Role:    provider.Role(t.GetRole()),
		Config:  t.GetConfig(),
		Hosts:   int(t.GetHosts()),
		Process: fromProcess(t.GetProcess()),
		Queue:   t.GetQueue(),
	}
}

func toProcess(p provider.Process) *wire.Process {
	return &wire.Process{
		Command:      p.Command,
		Args:         p.Args,
		Wrapper:      p.Wrapper,
		FilesDigest:  p.Files.Digest,
		FilesSize:    int64(p.Files.Size),
		Env:          p.Env,
		Aliases:      p.Aliases,
		TokenEnv:     p.TokenEnv,
		Ports:        convertAll(p.Ports, toPort),
		BeforeStop:   p.BeforeStop,
		SharedMemory: p.SharedMemory,
		RunOnce:      p.RunOnce,
		ManagesNodes: p.ManagesNodes,

		OptionalTokenEnv: p.OptionalTokenEnv,
		MetricsPort:      int32(p.MetricsPort),
		StartCheck:       p.StartCheck,
		InputsJob:        toJobRef(p.JobInputs.JobRef),
		InputsSize:       int64(p.JobInputs.Size),
		Certificate:      string(p.Certificate),
		Redis:            toRedis(p.Redis),
		HealthPath:       p.HealthPath,
	}
}

func fromProcess(p *wire.Process) provider.Process {
	return provider.Process{
		Command:      p.GetCommand(),
		Args:         p.GetArgs(),
		Wrapper:      p.GetWrapper(),
		Files:        provider.Files{Digest: p.GetFilesDigest(), Size: int(p.GetFilesSize())},
		Env:          p.GetEnv(),
		Aliases:      p.GetAliases(),
		TokenEnv:     p.GetTokenEnv(),
		Ports:        convertAll(p.GetPorts(), fromPort),
		BeforeStop:   p.GetBeforeStop(),
		SharedMemory: p.GetSharedMemory(),
		RunOnce:      p.GetRunOnce(),
		ManagesNodes: p.GetManagesNodes(),

		OptionalTokenEnv: p.GetOptionalTokenEnv(),
		MetricsPort:      int(p.GetMetricsPort()),
		StartCheck:       p.GetStartCheck(),
		JobInputs:        provider.JobInputs{JobRef: fromJobRef(p.GetInputsJob()), Size: int(p.GetInputsSize())},
		Certificate:      provider.CertificateKind(p.GetCertificate()),
		Redis:            fromRedis(p.GetRedis()),
		HealthPath:       p.GetHealthPath(),
	}
}

func toPort(p provider.Port) *wire.Port { return &wire.Port{Name: p.Name, Number: int32(p.Number)} }

func fromPort(p *wire.Port) provider.Port { return provider.Port{Name: p.Name, Number: int(p.Number)} }

func toInspection(i provider.Inspection) *wire.Inspection {
	shapes := map[string]*wire.Shape{}
	for name, shape := range i.Shapes {
		shapes[name] = toShape(shape)
	}
	return &wire.Inspection{
		Shapes:     shapes,
		Problems:   convertAll(i.Problems, toProblem),
		Object:     toRef(i.Object),
		Unattended: i.Unattended,
		RunsJobs:   i.RunsJobs,
		Protects:   i.Protects,
		Gang:       i.Gang,
	}
}

func fromInspection(i *wire.Inspection) provider.Inspection {
	shapes := map[string]provider.Shape{}
	for name, shape := range i.GetShapes() {
		shapes[name] = fromShape(shape)
	}
	return provider.Inspection{
		Shapes:     shapes,
		Problems:   convertAll(i.GetProblems(), fromProblem),
		Object:     fromRef(i.GetObject()),
		Unattended: i.GetUnattended(),
		RunsJobs:   i.GetRunsJobs(),
		Protects:   i.GetProtects(),
		Gang:       i.GetGang(),
	}
}

func toShape(s provider.Shape) *wire.Shape {
	return &wire.Shape{
		Resources:     s.Resources,
		Revision:      s.Revision,
		Command:       s.Command,
		Args:          s.Args,
		Env:           s.Env,
		CpuLimit:      s.CPULimit,
		Accelerator:   s.Accelerator,
		TpuSlice:      s.TPUSlice,
		Queue:         s.Queue,
		Footprint:     s.Footprint,
		QueuePriority: s.QueuePriority,
		Offered:       s.Offered,
		DeviceClaims:  s.DeviceClaims,
	}
}

func fromShape(s *wire.Shape) provider.Shape {
	return provider.Shape{
		Resources:     s.Resources,
		Revision:      s.Revision,
		Command:       s.Command,
		Args:          s.Args,
		Env:           s.Env,
		CPULimit:      s.CpuLimit,
		Accelerator:   s.Accelerator,
		TPUSlice:      s.TpuSlice,
		Queue:         s.Queue,
		Footprint:     s.Footprint,
		QueuePriority: s.QueuePriority,
		Offered:       s.Offered,
		DeviceClaims:  s.DeviceClaims,
	}
}

func toProblem(p provider.Problem) *wire.Problem {
	return &wire.Problem{NodeType: p.NodeType, Path: p.Path, Message: p.Message, Warning: p.Warning, Part: p.Part}
}

func fromProblem(p *wire.Problem) provider.Problem {
	return provider.Problem{NodeType: p.NodeType, Path: p.Path, Message: p.Message, Warning: p.Warning, Part: p.Part}
}

// toChanges puts err inside the message, because a gRPC call that fails cannot also return what was changed.
func toChanges(changes []provider.Change, err error) *wire.Changes {
	return &wire.Changes{Changes: convertAll(changes, toChange), Failure: toFailure(err)}
}

func fromChanges(changes *wire.Changes, err error) ([]provider.Change, error) {
	if err != nil {
		return nil, err
	}
	return convertAll(changes.Changes, fromChange), fromFailure(changes.Failure)
}

func toChange(c provider.Change) *wire.Change {
	return &wire.Change{Kind: c.Kind, Name: c.Name, Action: string(c.Action)}
}

func fromChange(c *wire.Change) provider.Change {
	return provider.Change{Kind: c.Kind, Name: c.Name, Action: provider.Action(c.Action)}
}

func toDiagnosis(d provider.Diagnosis) *wire.Diagnosis {
	return &wire.Diagnosis{Checks: convertAll(d.Checks, toCheck), Remedy: d.Remedy}
}

func fromDiagnosis(d *wire.Diagnosis) provider.Diagnosis {
	return provider.Diagnosis{Checks: convertAll(d.GetChecks(), fromCheck), Remedy: d.GetRemedy()}
}

func toCheck(c provider.Check) *wire.Check {
	return &wire.Check{Name: c.Name, Ok: c.OK, Detail: c.Detail, Optional: c.Optional}
}

func fromCheck(c *wire.Check) provider.Check {
	return provider.Check{Name: c.Name, OK: c.Ok, Detail: c.Detail, Optional: c.Optional}
}
