package plugin

import (
	"maps"
	"time"

	"github.com/podscale/podscale/plugin/internal/wire"
	"github.com/podscale/podscale/provider"
)

func toConfig(c provider.Config) *wire.Config {
	return &wire.Config{Cluster: c.Cluster, Settings: c.Settings, Namespace: c.Namespace, Context: c.Context, Kubeconfig: c.Kubeconfig}
}

func each[From, To any](items []From, convert func(From) To) []To {
	if len(items) == 0 {
		return nil
	}
	converted := make([]To, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}

func toTime(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixNano()
}

func fromTime(nanoseconds int64) time.Time {
	if nanoseconds == 0 {
		return time.Time{}
	}
	return time.Unix(0, nanoseconds).UTC()
}

func toNode(n provider.Node) *wire.Node {
	node := &wire.Node{
		Id: n.ID, InternalIp: n.InternalIP, Tags: n.Tags, State: string(n.State), Ready: n.Ready,
		Created: toTime(n.Created), Machine: n.Machine, MachineComing: n.MachineComing, Deadline: toTime(n.Deadline),
	}
	if n.ExitCode != nil {
		node.ExitCode = new(int32(*n.ExitCode))
	}
	if n.Fault != nil {
		node.Fault = &wire.Fault{Kind: string(n.Fault.Kind), Message: n.Fault.Message}
	}
	return node
}

func fromNode(n *wire.Node) provider.Node {
	if n == nil {
		return provider.Node{}
	}
	node := provider.Node{
		ID: n.Id, InternalIP: n.InternalIp, Tags: n.Tags, State: provider.State(n.State), Ready: n.Ready,
		Created: fromTime(n.Created), Machine: n.Machine, MachineComing: n.MachineComing, Deadline: fromTime(n.Deadline),
	}
	if n.ExitCode != nil {
		node.ExitCode = new(int(*n.ExitCode))
	}
	if n.Fault != nil {
		node.Fault = &provider.Fault{Kind: provider.FaultKind(n.Fault.Kind), Message: n.Fault.Message}
	}
	return node
}

// toNodes sends equal tags once. They are most of a list, and the nodes of one request tend to have the same.
func toNodes(nodes []provider.Node) []*wire.Node {
	converted, latest := each(nodes, toNode), map[string]int{}
	for i, node := range nodes {
		request := node.Tags[provider.TagRequest]
		if like, seen := latest[request]; seen && maps.Equal(node.Tags, nodes[like].Tags) {
			converted[i].Tags, converted[i].TagsLike = nil, uint32(like+1)
		} else {
			latest[request] = i
		}
	}
	return converted
}

func fromNodes(nodes []*wire.Node) []provider.Node {
	converted := each(nodes, fromNode)
	for i, node := range nodes {
		if like := int(node.TagsLike); like > 0 && like <= i {
			converted[i].Tags = maps.Clone(converted[like-1].Tags)
		}
	}
	return converted
}

func toTemplate(t provider.Template) *wire.Template {
	p := t.Process
	return &wire.Template{Type: t.Type, Role: string(t.Role), Config: t.Config, Hosts: int32(t.Hosts), Process: &wire.Process{
		Command: p.Command, Args: p.Args, Env: p.Env, Aliases: p.Aliases, TokenEnv: p.TokenEnv,
		BeforeStop: p.BeforeStop, SharedMemory: p.SharedMemory, RunOnce: p.RunOnce, ManagesNodes: p.ManagesNodes,
		Wrapper: p.Wrapper, FilesDigest: p.Files.Digest, FilesSize: int64(p.Files.Size),
		Ports: each(p.Ports, func(p provider.Port) *wire.Port { return &wire.Port{Name: p.Name, Number: int32(p.Number)} }),
	}}
}

func fromTemplate(t *wire.Template) provider.Template {
	p := t.GetProcess()
	return provider.Template{Type: t.GetType(), Role: provider.Role(t.GetRole()), Config: t.GetConfig(), Hosts: int(t.GetHosts()), Process: provider.Process{
		Command: p.GetCommand(), Args: p.GetArgs(), Env: p.GetEnv(), Aliases: p.GetAliases(), TokenEnv: p.GetTokenEnv(),
		BeforeStop: p.GetBeforeStop(), SharedMemory: p.GetSharedMemory(), RunOnce: p.GetRunOnce(), ManagesNodes: p.GetManagesNodes(),
		Wrapper: p.GetWrapper(), Files: provider.Files{Digest: p.GetFilesDigest(), Size: int(p.GetFilesSize())},
		Ports: each(p.GetPorts(), func(p *wire.Port) provider.Port { return provider.Port{Name: p.Name, Number: int(p.Number)} }),
	}}
}

func toSpec(s provider.Spec) *wire.Spec {
	spec := &wire.Spec{Settings: s.Settings, Templates: each(s.Templates, toTemplate), Record: s.Record, Files: s.Files}
	if a := s.Autoscaler; a != nil {
		spec.Autoscaler = &wire.Autoscaler{Image: a.Image, Args: a.Args, HealthPort: int32(a.HealthPort), Exec: a.Exec}
	}
	return spec
}

func fromSpec(s *wire.Spec) provider.Spec {
	spec := provider.Spec{Settings: s.GetSettings(), Templates: each(s.GetTemplates(), fromTemplate), Record: s.GetRecord(), Files: s.GetFiles()}
	if a := s.GetAutoscaler(); a != nil {
		spec.Autoscaler = &provider.Autoscaler{Image: a.Image, Args: a.Args, HealthPort: int(a.HealthPort), Exec: a.Exec}
	}
	return spec
}

func toInspection(i provider.Inspection) *wire.Inspection {
	inspection := &wire.Inspection{Object: toRef(i.Object), Shapes: map[string]*wire.Shape{}, Problems: each(i.Problems, func(p provider.Problem) *wire.Problem {
		return &wire.Problem{NodeType: p.NodeType, Path: p.Path, Message: p.Message, Warning: p.Warning}
	})}
	for name, s := range i.Shapes {
		inspection.Shapes[name] = &wire.Shape{Resources: s.Resources, Revision: s.Revision, Command: s.Command, Args: s.Args, Env: s.Env}
	}
	return inspection
}

func fromInspection(i *wire.Inspection) provider.Inspection {
	inspection := provider.Inspection{Object: fromRef(i.GetObject()), Shapes: map[string]provider.Shape{}, Problems: each(i.GetProblems(), func(p *wire.Problem) provider.Problem {
		return provider.Problem{NodeType: p.NodeType, Path: p.Path, Message: p.Message, Warning: p.Warning}
	})}
	for name, s := range i.GetShapes() {
		inspection.Shapes[name] = provider.Shape{Resources: s.Resources, Revision: s.Revision, Command: s.Command, Args: s.Args, Env: s.Env}
	}
	return inspection
}

func toChanges(changes []provider.Change, err error) *wire.Changes {
	return &wire.Changes{Failure: toFailure(err), Changes: each(changes, func(c provider.Change) *wire.Change {
		return &wire.Change{Kind: c.Kind, Name: c.Name, Action: string(c.Action)}
	})}
}

func fromChanges(changes *wire.Changes, err error) ([]provider.Change, error) {
	if err != nil {
		return nil, err
	}
	return each(changes.Changes, func(c *wire.Change) provider.Change {
		return provider.Change{Kind: c.Kind, Name: c.Name, Action: provider.Action(c.Action)}
	}), fromFailure(changes.Failure)
}

func toTarget(t provider.Target) *wire.Target {
	return &wire.Target{Node: t.Node, Container: t.Container, Companion: t.Companion}
}

func fromTarget(t *wire.Target) provider.Target {
	return provider.Target{Node: t.GetNode(), Container: t.GetContainer(), Companion: t.GetCompanion()}
}

func toCompanion(c provider.Companion) *wire.Companion {
	return &wire.Companion{
		Name: c.Name, Kind: c.Kind, Object: c.Object, Address: c.Address, Ready: int64(c.Ready), Wanted: int64(c.Wanted),
		Condition: string(c.Condition), Message: c.Message, Restarts: int64(c.Restarts),
	}
}

func fromCompanion(c *wire.Companion) provider.Companion {
	return provider.Companion{
		Name: c.Name, Kind: c.Kind, Object: c.Object, Address: c.Address, Ready: int(c.Ready), Wanted: int(c.Wanted),
		Condition: provider.CompanionCondition(c.Condition), Message: c.Message, Restarts: int(c.Restarts),
	}
}

func toRecord(r provider.Record) *wire.Record { return &wire.Record{Data: r.Data, Version: r.Version} }

func fromRecord(r *wire.Record) provider.Record {
	return provider.Record{Data: r.GetData(), Version: r.GetVersion()}
}
