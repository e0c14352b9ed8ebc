package spec

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/podscale/podscale/autoscaler/internal/framework"
	"github.com/podscale/podscale/autoscaler/internal/record"
	"github.com/podscale/podscale/autoscaler/internal/revision"
	"github.com/podscale/podscale/config"
	"github.com/podscale/podscale/internal/abandon"
	"github.com/podscale/podscale/provider"
)

// Loader makes the [Cluster] of one named cluster, from its file or from its record.
type Loader struct {
	Name       string
	Provider   provider.Provider
	Frameworks map[config.Framework]framework.Framework
}

// FromText loads a file without reading its mounts. It works offline.
func (l Loader) FromText(ctx context.Context, file *config.Cluster) (*Cluster, error) {
	return l.load(ctx, file, provider.Files{})
}

// FromFile loads a file, and packs its mounts. It works offline.
func (l Loader) FromFile(ctx context.Context, file *config.Cluster) (*Cluster, error) {
	type mounts struct {
		archive  []byte
		files    provider.Files
		warnings []config.Problem
	}
	packed, err := abandon.Call(ctx, "packing the file mounts", func() (mounts, error) {
		archive, files, err := packMounts(ctx, file)
		if err != nil {
			return mounts{}, err
		}
		return mounts{archive, files, checkExcludes(ctx, file)}, nil
	})
	if err != nil {
		return nil, err
	}
	cluster, err := l.load(ctx, file, packed.files)
	if err != nil {
		return nil, err
	}
	cluster.archive = packed.archive
	cluster.Warnings = config.Problems(slices.Concat(cluster.Warnings, packed.warnings)).Warnings()
	return cluster, nil
}

// FromFileOnline is [Loader.FromFile], and also reads what the file leaves to a RayCluster.
func (l Loader) FromFileOnline(ctx context.Context, file *config.Cluster) (*Cluster, error) {
	cluster, err := l.FromFile(ctx, file)
	if err != nil {
		return nil, err
	}
	cluster, err = cluster.Mode.complete(ctx, l, cluster)
	if err != nil {
		return nil, err
	}
	return cluster, cluster.checkLeastPrice().Err() // A RayCluster has minimums of its own.
}

// FromArchive is [Loader.FromFileOnline] for a file whose mounts are packed already.
func (l Loader) FromArchive(ctx context.Context, file *config.Cluster, archive []byte) (*Cluster, error) {
	var files provider.Files
	if len(archive) > 0 {
		files = identify(archive)
	}
	cluster, err := l.load(ctx, file, files)
	if err != nil {
		return nil, err
	}
	cluster.archive = archive
	return cluster.Mode.complete(ctx, l, cluster)
}

// FromRecord loads the file that a record holds. Like [Loader.FromFileOnline], it may read a RayCluster.
func (l Loader) FromRecord(ctx context.Context, r record.Record) (*Cluster, error) {
	file, err := l.ParseRecord(r)
	if err != nil {
		return nil, fmt.Errorf("this podscale does not accept the file that cluster %s was started from, so it adds "+
			"and removes no node; run `podscale up` with a corrected file, or `podscale down`:\n%w", l.Name, err)
	}
	if r.IsOfFirstRelease() {
		file = withoutTranslatedRedis(file, "it needs one more `podscale up`")
	}
	cluster, err := l.load(ctx, file, r.Files)
	if err != nil {
		return nil, err
	}
	cluster.shareInputs(r.Notes.Owner)
	return cluster.Mode.complete(ctx, l, cluster)
}

// ParseRecord parses the file that a record holds.
func (l Loader) ParseRecord(r record.Record) (*config.Cluster, error) {
	options := config.Options{Name: l.Name, Stored: true, BeforeQueues: r.IsOfFirstRelease()}
	if owner := r.Notes.Owner; owner != nil {
		options.JobOf = owner.FilesCluster
	}
	return config.Parse("the record of cluster "+l.Name, []byte(r.File), options)
}

func (l Loader) load(ctx context.Context, file *config.Cluster, files provider.Files) (*Cluster, error) {
	cluster := &Cluster{File: file, Files: files, Framework: l.Frameworks[file.Framework]}
	cluster.Protections = ProtectionsOf(file)
	for _, t := range file.NodeTypes {
		template := provider.Template{Type: t.Name, Role: provider.Worker, Config: t.NodeConfig, Hosts: t.Hosts}
		template.Queue = t.Queue
		if t.Name == file.HeadType {
			template.Role = provider.Head
		}
		if redis := file.Redis; redis != nil { // The provider checks the companion before any process is known.
			template.Process.Redis.Companion = redis.Companion
		}
		cluster.Types = append(cluster.Types, &NodeType{NodeType: t, Template: template})
	}
	inspection, err := l.Provider.Inspect(ctx, cluster.inspectedSpec())
	var labels map[string]map[string]string
	if err == nil && refusesTranslatedPatches(file, inspection) {
		file, labels = forOldPlugin(file)
		cluster.File = file
		inspection, err = l.Provider.Inspect(ctx, cluster.inspectedSpec())
	}
	if err != nil {
		return nil, err
	}
	if !inspection.Protects {
		file = withoutTranslatedRedis(file, "this provider, or this version of its plugin, cannot do that")
		cluster.File = file
	}
	cluster.Mode = modeOf(inspection)
	cluster.Unattended = inspection.Unattended
	cluster.RunsJobs = inspection.RunsJobs
	cluster.Gang = inspection.Gang

	problems := config.Problems(slices.Concat(file.Warnings, cluster.Mode.check(file)))
	problems = append(problems, checkCanProtect(file, inspection)...)
	if file.EndsByItself() && !cluster.Unattended {
		problems = append(problems, file.ShutdownProblem("this provider cannot let a cluster end by itself"))
	}
	for _, problem := range inspection.Problems {
		problems = append(problems, framework.Locate(file, problem))
	}
	for _, t := range cluster.Types {
		shape := inspection.Shapes[t.Name]
		t.Start = cluster.start(t.NodeType, asOffered(shape))
		t.Template.Process = t.Start.Process
		t.hasCommand = len(shape.Command) > 0
		t.labels = labels[t.Name]
		t.Admission = Admission{Queue: shape.Queue, QueuePriority: shape.QueuePriority, Footprint: shape.Footprint}
		t.HourlyPrice = priceOf(file, t.NodeType, asOffered(shape))
		t.Revision = revision.Of(file, t.NodeType, shape, files)
		problems = slices.Concat(problems, t.Start.Problems, checkDeviceClaims(file, t.NodeType, shape))
	}
	problems = append(problems, cluster.checkJobResources()...)
	if problems.Err() == nil { // A type that has a mistake has no shape.
		problems = slices.Concat(problems, cluster.checkQueues(), cluster.checkPrices())
	}
	if err := problems.Err(); err != nil {
		return nil, err
	}
	cluster.Warnings = problems.Warnings()
	return cluster, nil
}

// start returns how the nodes of a type start: the framework's command, after the file mounts and setup commands.
func (c *Cluster) start(t config.NodeType, shape provider.Shape) framework.Start {
	start := framework.Start{Resources: framework.Resources(t, shape), Labels: t.Labels}
	if c.Framework != nil {
		start = c.Framework.Start(c.File, t, shape)
	}
	if t.Name == c.File.HeadType && (c.File.Security.Token || c.Protections.Token) {
		start.Process.Env[framework.NeedsTokenEnv] = "1"
	}
	if !c.Mode.OperatorManaged() {
		maps.Copy(start.Process.Aliases, start.HostAliases)
	}
	framework.Prepare(&start.Process, c.File, t, c.Files)

	// A shape has no revision if the provider found a mistake in the node_config, which is then reported alone.
	hasNoCommand := c.Framework == nil && len(shape.Command) == 0 && shape.Revision != ""
	if hasNoCommand && len(start.Process.Wrapper) > 0 {
		start.Problems = append(start.Problems, framework.Locate(c.File, provider.Problem{
			NodeType: t.Name,
			Message:  "needs a command, for setup commands and file mounts to come before",
		}))
	}
	return start
}
