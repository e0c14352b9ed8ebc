package revision

import (
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/podscale/podscale/config"
	"github.com/podscale/podscale/provider"
)

// The literal revisions of whole cluster files are pinned in package spec.

type inputs struct {
	cluster  config.Cluster
	nodeType config.NodeType
	shape    provider.Shape
	files    provider.Files
}

func (in inputs) revision() string { return Of(&in.cluster, in.nodeType, in.shape, in.files) }

func sample(framework config.Framework) inputs {
	return inputs{
		cluster: config.Cluster{
			Framework:  framework,
			HeadType:   "head",
			FileMounts: []config.FileMount{{Remote: "/code", Local: "src"}},
		},
		nodeType: config.NodeType{Name: "cpu", Hosts: 1},
	}
}

// replacing has one change for each field whose change must replace the nodes of at least one framework.
var replacing = map[string]func(*inputs){
	"Cluster.Framework":      func(in *inputs) { in.cluster.Framework = config.None },
	"Cluster.HeadType":       func(in *inputs) { in.cluster.HeadType = "cpu" },
	"Cluster.AbandonTimeout": func(in *inputs) { in.cluster.AbandonTimeout = time.Minute },
	"Cluster.FileMounts":     func(in *inputs) { in.cluster.FileMounts[0].Remote = "/other" },
	"Cluster.Security":       func(in *inputs) { in.cluster.Security.TLS = true },
	"Cluster.NodeTypes": func(in *inputs) {
		in.cluster.NodeTypes = []config.NodeType{{Name: "head", StartFlags: []string{"--port=1"}}}
	},
	"NodeType.Name":          func(in *inputs) { in.nodeType.Name = "gpu" },
	"NodeType.Hosts":         func(in *inputs) { in.nodeType.Hosts = 4 },
	"NodeType.Resources":     func(in *inputs) { in.nodeType.Resources = map[string]float64{"big": 1} },
	"NodeType.Labels":        func(in *inputs) { in.nodeType.Labels = map[string]string{"zone": "a"} },
	"NodeType.SetupCommands": func(in *inputs) { in.nodeType.SetupCommands = []string{"true"} },
	"NodeType.StartCommands": func(in *inputs) { in.nodeType.StartCommands = []string{"ray start"} },
	"NodeType.StartFlags":    func(in *inputs) { in.nodeType.StartFlags = []string{"--verbose"} },
	"the provider's shape":   func(in *inputs) { in.shape.Revision = "other" },
	"the mounted files":      func(in *inputs) { in.files.Digest = "other" },
}

// indirect lists the fields that reach the revision through the provider's shape, or through the mounted files.
var indirect = []string{
	"Cluster.Name", "Cluster.Provider", "Cluster.ProviderType", "NodeType.NodeConfig", "Cluster.MountExcludes",
	"Cluster.MountFilters", "NodeType.Queue",
}

// notReplacing lists the fields that say nothing about how a node starts.
var notReplacing = []string{
	"Cluster.Path", "Cluster.Text", "Cluster.Warnings", "Cluster.MaxWorkers", "Cluster.UpscalingSpeed",
	"Cluster.LaunchRate", "Cluster.AutoscalerImage", "Cluster.DownAfterIdle", "Cluster.MaxLifetime",
	"NodeType.MinWorkers", "NodeType.MaxWorkers", "NodeType.Priority",
	"NodeType.IdleTimeout", "NodeType.ScheduleTimeout", "NodeType.StartTimeout",
	"Cluster.Job", "Cluster.Serve",
	"Cluster.Prices", "Cluster.MaxPricePerHour", "NodeType.Price", "NodeType.SpareWorkers",
	// The head has a tag for this one, since an earlier release ran a RayCluster that asks for it without it.
	"Cluster.Redis",
	// This one does, but importing a RayCluster sets it, and the nodes that a release made from one must stay.
	"Cluster.SharedShell",
}

func TestEveryKeyOfTheFileIsKnownToReplaceNodesOrNot(t *testing.T) {
	for _, owner := range []reflect.Type{reflect.TypeFor[config.Cluster](), reflect.TypeFor[config.NodeType]()} {
		for field := range owner.Fields() {
			name := owner.Name() + "." + field.Name
			listed := replacing[name] != nil || slices.Contains(indirect, name) || slices.Contains(notReplacing, name)
			if field.IsExported() && !listed {
				t.Errorf("%s is new: decide whether a change of it must replace nodes, and list it in this file", name)
			}
		}
	}
}

func TestAChangeOfHowNodesStartChangesTheRevision(t *testing.T) {
	for name, change := range replacing {
		differs := func(framework config.Framework) bool {
			changed := sample(framework)
			change(&changed)
			return changed.revision() != sample(framework).revision()
		}
		if !differs(config.Ray) && !differs(config.Dask) {
			t.Errorf("a change of %s keeps the revision", name)
		}
	}
}

func TestLimitsAndTimeoutsKeepTheRevision(t *testing.T) {
	for _, framework := range []config.Framework{config.Ray, config.Dask, config.None} {
		in := sample(framework)
		in.cluster.Path = "other.yaml"
		in.cluster.Text = []byte("# a comment")
		in.cluster.MaxWorkers = 7
		in.cluster.UpscalingSpeed = new(2.0)
		in.cluster.LaunchRate = &config.LaunchRate{Count: 1, Per: time.Second}
		in.cluster.AutoscalerImage = "podscale:new"
		in.nodeType = config.NodeType{
			Name: "cpu", Hosts: 1, MinWorkers: 1, MaxWorkers: 5, Priority: 3,
			IdleTimeout: time.Hour, ScheduleTimeout: time.Hour, StartTimeout: time.Hour,
		}
		if got, want := in.revision(), sample(framework).revision(); got != want {
			t.Errorf("%s: got %s, want %s", framework, got, want)
		}
	}
}
