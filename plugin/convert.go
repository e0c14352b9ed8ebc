package plugin

import (
	"time"

	"github.com/podscale/podscale/plugin/internal/wire"
	"github.com/podscale/podscale/provider"
)

// In the convert files, toX converts a value of package provider to its wire message, and fromX converts it back.

// convertAll converts each item of a slice. It returns nil for an empty slice.
func convertAll[From, To any](items []From, convert func(From) To) []To {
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

func toConfig(c provider.Config) *wire.Config {
	return &wire.Config{
		Cluster:    c.Cluster,
		Settings:   c.Settings,
		Namespace:  c.Namespace,
		Context:    c.Context,
		Kubeconfig: c.Kubeconfig,
	}
}

func fromConfig(c *wire.Config) provider.Config {
	return provider.Config{
		Cluster:    c.Cluster,
		Settings:   c.Settings,
		Namespace:  c.Namespace,
		Context:    c.Context,
		Kubeconfig: c.Kubeconfig,
	}
}

func toTarget(t provider.Target) *wire.Target {
	return &wire.Target{Node: t.Node, Container: t.Container, Companion: t.Companion}
}

func fromTarget(t *wire.Target) provider.Target {
	return provider.Target{Node: t.GetNode(), Container: t.GetContainer(), Companion: t.GetCompanion()}
}

func toCompanion(c provider.Companion) *wire.Companion {
	return &wire.Companion{
		Name:      c.Name,
		Kind:      c.Kind,
		Object:    c.Object,
		Address:   c.Address,
		Ready:     int64(c.Ready),
		Wanted:    int64(c.Wanted),
		Condition: string(c.Condition),
		Message:   c.Message,
		Restarts:  int64(c.Restarts),
	}
}

func fromCompanion(c *wire.Companion) provider.Companion {
	return provider.Companion{
		Name:      c.Name,
		Kind:      c.Kind,
		Object:    c.Object,
		Address:   c.Address,
		Ready:     int(c.Ready),
		Wanted:    int(c.Wanted),
		Condition: provider.CompanionCondition(c.Condition),
		Message:   c.Message,
		Restarts:  int(c.Restarts),
	}
}

func toRecord(r provider.Record) *wire.Record {
	return &wire.Record{
		Data:        r.Data,
		Version:     r.Version,
		Incarnation: r.Incarnation,
		LastChange:  r.LastChange,
		Notes:       r.Notes,
		Created:     toTime(r.Created),
		ReadAt:      toTime(r.ReadAt),
	}
}

func fromRecord(r *wire.Record) provider.Record {
	return provider.Record{
		Data:        r.GetData(),
		Version:     r.GetVersion(),
		Incarnation: r.GetIncarnation(),
		LastChange:  r.GetLastChange(),
		Notes:       r.GetNotes(),
		Created:     fromTime(r.GetCreated()),
		ReadAt:      fromTime(r.GetReadAt()),
	}
}

func toClusterInfo(c provider.ClusterInfo) *wire.ClusterInfo {
	return &wire.ClusterInfo{
		Name:    c.Name,
		Created: toTime(c.Created),
		Nodes:   int64(c.Nodes),
		Gpus:    c.GPUs,
		Leader:  c.Leader,
	}
}

func fromClusterInfo(c *wire.ClusterInfo) provider.ClusterInfo {
	return provider.ClusterInfo{
		Name:    c.Name,
		Created: fromTime(c.Created),
		Nodes:   int(c.Nodes),
		GPUs:    c.Gpus,
		Leader:  c.Leader,
	}
}
