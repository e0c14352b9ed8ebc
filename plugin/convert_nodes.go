package plugin

import (
	"maps"

	"github.com/podscale/podscale/plugin/internal/wire"
	"github.com/podscale/podscale/provider"
)

func toNode(n provider.Node) *wire.Node {
	node := &wire.Node{
		Id:            n.ID,
		InternalIp:    n.InternalIP,
		Tags:          n.Tags,
		State:         string(n.State),
		Ready:         n.Ready,
		Created:       toTime(n.Created),
		Machine:       n.Machine,
		MachineComing: n.MachineComing,
		Deadline:      toTime(n.Deadline),
	}
	if n.ExitCode != nil {
		node.ExitCode = new(int32(*n.ExitCode))
	}
	if n.Fault != nil {
		node.Fault = &wire.Fault{
			Kind:     string(n.Fault.Kind),
			Message:  n.Fault.Message,
			Output:   []byte(n.Fault.Output),
			Summary:  n.Fault.Summary,
			Retrying: n.Fault.Retrying,
		}
	}
	return node
}

func fromNode(n *wire.Node) provider.Node {
	if n == nil {
		return provider.Node{}
	}
	node := provider.Node{
		ID:            n.Id,
		InternalIP:    n.InternalIp,
		Tags:          n.Tags,
		State:         provider.State(n.State),
		Ready:         n.Ready,
		Created:       fromTime(n.Created),
		Machine:       n.Machine,
		MachineComing: n.MachineComing,
		Deadline:      fromTime(n.Deadline),
	}
	if n.ExitCode != nil {
		node.ExitCode = new(int(*n.ExitCode))
	}
	if n.Fault != nil {
		node.Fault = &provider.Fault{
			Kind:     provider.FaultKind(n.Fault.Kind),
			Message:  n.Fault.Message,
			Output:   string(n.Fault.Output),
			Summary:  n.Fault.Summary,
			Retrying: n.Fault.Retrying,
		}
	}
	return node
}

// toNodes converts a list of nodes, and replaces repeated tags with a reference to an earlier node. Tags take up most
// of the bytes of a list, and the nodes of one create request usually have the same tags.
func toNodes(nodes []provider.Node) []*wire.Node {
	converted := convertAll(nodes, toNode)
	lastWithTags := map[string]int{} // by request id, the index of the last node whose tags are sent in full
	for i, node := range nodes {
		request := node.Tags[provider.TagRequest]
		if earlier, seen := lastWithTags[request]; seen && maps.Equal(node.Tags, nodes[earlier].Tags) {
			converted[i].Tags = nil
			converted[i].TagsLike = uint32(earlier + 1)
		} else {
			lastWithTags[request] = i
		}
	}
	return converted
}

func fromNodes(nodes []*wire.Node) []provider.Node {
	converted := convertAll(nodes, fromNode)
	for i, node := range nodes {
		if position := int(node.TagsLike); position > 0 && position <= i {
			converted[i].Tags = maps.Clone(converted[position-1].Tags)
		}
	}
	return converted
}

func toCreateRequest(r provider.CreateRequest) *wire.CreateRequest {
	return &wire.CreateRequest{
		Id:       r.ID,
		Count:    int64(r.Count),
		Template: toTemplate(r.Template),
		Tags:     r.Tags,
		Settings: r.Settings,
	}
}

func fromCreateRequest(r *wire.CreateRequest) provider.CreateRequest {
	return provider.CreateRequest{
		ID:       r.Id,
		Count:    int(r.Count),
		Template: fromTemplate(r.Template),
		Tags:     r.Tags,
		Settings: r.Settings,
	}
}

func toFilter(f provider.Filter) *wire.Filter {
	return &wire.Filter{Tags: f.Tags, LabelSelector: f.LabelSelector, FieldSelector: f.FieldSelector, All: f.All}
}

func fromFilter(f *wire.Filter) provider.Filter {
	return provider.Filter{Tags: f.Tags, LabelSelector: f.LabelSelector, FieldSelector: f.FieldSelector, All: f.All}
}
