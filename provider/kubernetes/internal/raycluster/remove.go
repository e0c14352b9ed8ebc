package raycluster

import (
	"cmp"
	"slices"
	"strings"

	"github.com/podscale/podscale/provider"
)

// Remove lowers replicas and names the victims, for whole slices. nodes is all of the cluster's, in any state.
//
// With more pods than replicas the operator deletes any pod that it likes, busy or not. Each rule here prevents that.
func (e *Edit) Remove(nodes []provider.Node, ids []string) error {
	for index := range e.Spec.Groups {
		g := &e.Spec.Groups[index]
		members := slices.DeleteFunc(slices.Clone(nodes), func(n provider.Node) bool { return n.Tags[LabelGroup] != g.Name })
		named := setOf(g.ScaleStrategy.Victims)
		going, err := doomedWorkers(members, setOf(ids), named)
		if err != nil {
			return err
		} else if len(going) == 0 {
			continue
		}
		// A name stays for as long as its pod does, and one that is terminating is named: the operator would count it.
		victims, staying := []string{}, 0
		for _, node := range members {
			switch {
			case node.Tags[provider.TagUnmade] != "":
			case named[node.ID] || node.State == provider.Terminating || going[workerOf(node)]:
				victims = append(victims, node.ID)
			default:
				staying++
			}
		}
		replicas := max(g.Wanted()-len(going), (staying+g.Hosts()-1)/g.Hosts())
		if replicas < g.Min {
			return provider.Errorf(provider.ErrInvalid, "group %s of raycluster/%s has minReplicas %d, so the operator would only replace what is removed; lower that first", g.Name, e.Name, g.Min)
		}
		e.Scale(index, replicas, victims)
	}
	return nil
}

func doomedWorkers(members []provider.Node, asked, named map[string]bool) (map[string]bool, error) {
	members = slices.DeleteFunc(slices.Clone(members), func(n provider.Node) bool { return named[n.ID] || n.State == provider.Terminating })
	going := map[string]bool{}
	for _, node := range members {
		if asked[node.ID] && node.Alive() { // one that has exited is the operator's to replace
			going[workerOf(node)] = true
		}
	}
	for _, node := range members {
		switch {
		case !going[workerOf(node)]:
		case node.State == provider.Exited, node.Tags[provider.TagUnmade] != "" && node.Fault == nil:
			return nil, provider.Errorf(provider.ErrUnavailable, "the operator is about to make a pod in place of node %s, and that cannot be named until it has", node.ID)
		case !asked[node.ID] && strings.HasPrefix(workerOf(node), guessedSlice):
			return nil, provider.Errorf(provider.ErrInvalid, "nothing says which pods of group %s form a slice, so name every host of it; node %s seems to be one", node.Tags[LabelGroup], node.ID)
		}
	}
	return going, nil
}

func workerOf(node provider.Node) string { return cmp.Or(node.Tags[provider.TagSlice], node.ID) }

func setOf(items []string) map[string]bool {
	set := map[string]bool{}
	for _, item := range items {
		set[item] = true
	}
	return set
}
