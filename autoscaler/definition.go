package autoscaler

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/podscale/podscale/autoscaler/internal/framework"
	"github.com/podscale/podscale/autoscaler/internal/plan"
	"github.com/podscale/podscale/autoscaler/internal/record"
	"github.com/podscale/podscale/autoscaler/internal/revision"
	"github.com/podscale/podscale/config"
	"github.com/podscale/podscale/internal/document"
	"github.com/podscale/podscale/provider"
)

const (
	// tagRevision says which template a node was made from. A node without it is not the autoscaler's to remove.
	tagRevision = provider.ReservedPrefix + "revision"
	// tagHead names the head that a worker was started for.
	tagHead = provider.ReservedPrefix + "head"
	// healthPort is where an autoscaler inside the cluster serves its health and metrics.
	healthPort = 8080
)

// definition is a cluster file, with what its provider and its framework make of each node type.
type definition struct {
	*config.Cluster
	framework framework.Framework // nil for none
	types     []*nodeType
	warnings  []config.Problem
	// object is set if an operator makes the nodes.
	object provider.ObjectRef
	files  provider.Files
	packed []byte // only when the definition comes from a file
}

type nodeType struct {
	config.NodeType
	start    framework.Start
	template provider.Template
	revision string
	// least is the minimum of its group in an object. The operator would replace any worker below it.
	least int
}

func (c *Cluster) needFile() error {
	if c.file == nil {
		return provider.Errorf(provider.ErrInvalid, "this needs a cluster file, and there is no file %q", c.name)
	}
	return nil
}

// defineFile also reads and packs the file's mounts.
func (c *Cluster) defineFile(ctx context.Context) (*definition, error) {
	if err := c.needFile(); err != nil {
		return nil, err
	}
	packed, files, err := packMounts(c.file)
	if err != nil {
		return nil, err
	}
	d, err := c.define(ctx, c.file, files)
	if err == nil {
		d.packed = packed
	}
	return d, err
}

func (c *Cluster) parseRecord(r record.Record) (*config.Cluster, error) {
	return config.Parse("the record of cluster "+c.name, []byte(r.File), config.Options{Name: c.name})
}

func (c *Cluster) defineRecord(ctx context.Context, r record.Record) (*definition, error) {
	file, err := c.parseRecord(r)
	if err != nil {
		return nil, err
	}
	d, err := c.define(ctx, file, r.Files)
	if err != nil {
		return nil, err
	}
	return c.withObjectsTypes(ctx, d)
}

func (c *Cluster) define(ctx context.Context, file *config.Cluster, files provider.Files) (*definition, error) {
	d := &definition{Cluster: file, files: files, framework: c.frameworks[file.Framework]}
	spec := provider.Spec{Settings: d.settings()}
	for _, t := range file.NodeTypes {
		template := provider.Template{Type: t.Name, Role: provider.Worker, Config: t.NodeConfig, Hosts: t.Hosts}
		if t.Name == file.HeadType {
			template.Role = provider.Head
		}
		spec.Templates, d.types = append(spec.Templates, template), append(d.types, &nodeType{NodeType: t, template: template})
	}
	inspection, err := c.provider.Inspect(ctx, spec)
	if err != nil {
		return nil, err
	}
	problems := slices.Clone(file.Warnings)
	if d.object = inspection.Object; d.operated() && file.Framework == config.Dask {
		problems = append(problems, file.Problem([]string{"provider", "object"}, "a RayCluster cannot run Dask"))
	}
	for _, problem := range inspection.Problems {
		problems = append(problems, framework.Locate(file, problem))
	}
	for _, t := range d.types {
		shape := inspection.Shapes[t.Name]
		t.start = framework.Start{Resources: framework.Resources(t.NodeType, shape), Labels: t.Labels}
		if d.framework != nil {
			t.start = d.framework.Start(file, t.NodeType, shape)
		}
		framework.Prepare(&t.start.Process, file, t.NodeType, files)
		if len(t.start.Process.Wrapper) > 0 && d.framework == nil && len(shape.Command) == 0 && shape.Revision != "" {
			problems = append(problems, framework.Locate(file, provider.Problem{NodeType: t.Name, Message: "needs a command, for setup commands and file mounts to come before"}))
		}
		t.template.Process, problems = t.start.Process, append(problems, t.start.Problems...)
		t.revision = revision.Of(file, t.NodeType, shape, files)
	}
	d.warnings = config.Problems(problems).Warnings()
	return d, config.Problems(problems).Err()
}

// settings is never nil, which would mean "as the provider was opened with".
func (d *definition) settings() []byte {
	if len(d.Provider) == 0 {
		return []byte("{}")
	}
	return d.Provider
}

func (d *definition) nodeType(name string) *nodeType {
	if i := slices.IndexFunc(d.types, func(t *nodeType) bool { return t.Name == name }); i >= 0 {
		return d.types[i]
	}
	return nil
}

// headChanged reports whether a head was made from another template than the file's.
func (d *definition) headChanged(head provider.Node) bool {
	t, revision := d.nodeType(d.HeadType), head.Tags[tagRevision]
	return revision != "" && (t == nil || t.Name != head.Type() || t.revision != revision)
}

func noSuchType(file *config.Cluster, name string) error {
	var names []string
	for _, t := range file.NodeTypes {
		names = append(names, t.Name)
	}
	return provider.Errorf(provider.ErrInvalid, "cluster %s has no node type %q%s", file.Name, name, document.Suggest(name, names))
}

func (d *definition) templates() (templates []provider.Template) {
	for _, t := range d.types {
		templates = append(templates, t.template)
	}
	return templates
}

func (d *definition) spec(autoscalerImage string) (provider.Spec, error) {
	first, err := record.New(d.Text, d.files, autoscalerImage)
	spec := provider.Spec{Settings: d.settings(), Templates: d.templates(), Record: first, Files: d.packed}
	if autoscalerImage != "" {
		head := d.nodeType(d.HeadType)
		spec.Autoscaler = &provider.Autoscaler{
			Image: autoscalerImage, HealthPort: healthPort, Exec: head != nil && head.start.NeedsExec,
			Args: []string{"autoscale", "--provider=" + d.ProviderType, "--log-format=json", fmt.Sprintf("--metrics-address=:%d", healthPort), "--name=" + d.Name},
		}
	}
	return spec, err
}

// createRequest is a new decision to make some nodes of a type.
func (d *definition) createRequest(t *nodeType, count int, tags map[string]string) provider.CreateRequest {
	all := map[string]string{}
	maps.Copy(all, t.start.Tags)
	maps.Copy(all, tags)
	return provider.CreateRequest{ID: strings.ToLower(rand.Text()[:16]), Count: count, Template: t.template, Tags: all, Settings: d.settings()}
}

// bounds lays a pin over a type's limits. The file's maximum holds even if it was lowered after the pin was set.
func bounds(t config.NodeType, pins map[string]record.Pin) record.Pin {
	pin, pinned := pins[t.Name]
	if !pinned {
		return record.Pin{Min: t.MinWorkers, Max: t.MaxWorkers}
	}
	return record.Pin{Min: min(pin.Min, t.MaxWorkers), Max: min(pin.Max, t.MaxWorkers), Force: pin.Force && pin.Max <= t.MaxWorkers}
}

func (d *definition) planTypes(pins map[string]record.Pin) []plan.Type {
	var types []plan.Type
	for _, t := range d.types {
		b := bounds(t.NodeType, pins)
		types = append(types, plan.Type{
			Name: t.Name, Head: t.Name == d.HeadType, Resources: t.start.Resources, Labels: t.start.Labels, Revision: t.revision,
			Min: max(b.Min, t.least), Max: max(b.Max, t.least), Capped: b.Max < t.MaxWorkers, Force: b.Force, Priority: t.Priority, Hosts: t.Hosts,
			IdleTimeout: t.IdleTimeout, ScheduleTimeout: t.ScheduleTimeout, StartTimeout: t.StartTimeout,
		})
	}
	return types
}
