package spec

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/podscale/podscale/autoscaler/internal/framework"
	"github.com/podscale/podscale/autoscaler/internal/job"
	"github.com/podscale/podscale/autoscaler/internal/record"
	"github.com/podscale/podscale/config"
	"github.com/podscale/podscale/provider"
)

// SampleJob stands for any job where only its driver or its rights are checked.
var SampleJob = provider.JobRef{Name: "sample", ID: "0"}

// LogFile returns the path of an attempt's whole log within the job's log volume.
func LogFile(driver provider.DriverRef) string {
	return fmt.Sprintf("podscale-jobs/%s.%s/attempt-%d.log", driver.Name, driver.ID, driver.Attempt)
}

// Driver returns the template of a job's driver in this cluster.
func (c *Cluster) Driver(ref provider.DriverRef, driver job.Driver) (provider.DriverTemplate, error) {
	model := c.driverModel(driver)
	if model == nil {
		return provider.DriverTemplate{}, provider.Errorf(provider.ErrInvalid,
			"no node type of cluster %s has the resources that the job holds for its driver", c.File.Name)
	}
	// The driver reaches the head as the model does, and is set up like it, but starts nothing of a node's.
	process := provider.Process{
		Env:              maps.Clone(model.Start.Process.Env),
		TokenEnv:         model.Start.Process.TokenEnv,
		OptionalTokenEnv: model.Start.Process.OptionalTokenEnv,
		SharedMemory:     model.Start.Process.SharedMemory,
		JobInputs:        provider.JobInputs{JobRef: ref.JobRef, Size: driver.InputsSize},
		RunOnce:          true,
		Certificate:      model.Start.Process.Certificate,
		Redis:            provider.Redis{Companion: model.Start.Process.Redis.Companion},
	}
	maps.DeleteFunc(process.Env, func(name, _ string) bool { return !strings.HasPrefix(name, "PODSCALE_") })
	var prepared provider.Process
	framework.Prepare(&prepared, c.File, config.NodeType{SetupCommands: model.SetupCommands}, c.Files)
	process.Files = prepared.Files
	var logFile string
	if driver.LogVolume != "" {
		logFile = path.Join(provider.JobLogDir, LogFile(ref))
	}
	process.Command = framework.DriverCommand(prepared.Wrapper, logFile)
	// The entry point of Dask's image installs the packages that its variables list.
	if c.File.Framework == config.Dask {
		process.Command, process.Args = nil, process.Command
	}
	process.Env = withJobVariables(ref, process.Env, model.Start.Client.Env, model.Start.DriverEnv)

	template := provider.DriverTemplate{
		Template:            provider.Template{Type: model.Name, Role: model.Template.Role, Config: model.NodeConfig},
		Settings:            c.settings(),
		LogVolume:           driver.LogVolume,
		WithoutAccelerators: c.Framework != nil && driver.Resources["GPU"]+driver.Resources["TPU"] == 0,
	}
	if driver.NodeConfig != "" {
		template.Template = provider.Template{Type: provider.DriverType, Config: []byte(driver.NodeConfig)}
	}
	template.Process = process
	if queue := model.Admission.Queue; queue != "" {
		if !c.Mode.OperatorManaged() {
			template.Queue = queue
		}
		template.Tags = map[string]string{provider.TagQueue: queue}
	}
	return template, nil
}

func withJobVariables(ref provider.DriverRef, others ...map[string]string) map[string]string {
	all := map[string]string{"PODSCALE_JOB": ref.Name, "PODSCALE_ATTEMPT": fmt.Sprint(ref.Attempt)}
	for _, env := range others {
		maps.Copy(all, env)
	}
	return all
}

// driverModel returns the node type that a driver is made like: the first that has the resources which are held for it,
// with the head's type first. It returns nil if there is none.
func (c *Cluster) driverModel(driver job.Driver) *NodeType {
	for _, t := range slices.Concat([]*NodeType{c.HeadType()}, c.Types) {
		if t != nil && (driver.NodeConfig != "" || offers(t, driver.Resources)) {
			return t
		}
	}
	return nil
}

func offers(t *NodeType, resources map[string]float64) bool {
	for name, amount := range resources {
		if t.Start.Resources[name] < amount {
			return false
		}
	}
	return true
}

// DriverOf returns what a file's job key says of the driver. The job may be nil.
func DriverOf(j *config.Job) job.Driver {
	j = cmp.Or(j, &config.Job{})
	return job.Driver{NodeConfig: string(j.NodeConfig), Resources: j.Resources, LogVolume: j.LogVolume}
}

// inspectedSpec is [Cluster.NodeSpec], with what the provider has to check of the file's job key.
func (c *Cluster) inspectedSpec() provider.Spec {
	spec := c.NodeSpec()
	j := c.File.Job
	if j == nil || len(spec.Templates) == 0 {
		return spec
	}
	driver := provider.DriverTemplate{Template: spec.Templates[0], LogVolume: j.LogVolume}
	if len(j.NodeConfig) > 0 {
		driver.Template = provider.Template{Type: provider.DriverType, Config: j.NodeConfig}
	}
	spec.Job = &provider.JobSetup{JobRef: SampleJob, Driver: driver}
	return spec
}

func (c *Cluster) checkJobResources() []config.Problem {
	if len(c.Types) == 0 || c.driverModel(DriverOf(c.File.Job)) != nil {
		return nil
	}
	return []config.Problem{c.File.Problem([]string{"job", "resources"},
		"no node type has all of these, so the driver's pod cannot be made like one; give it a job.node_config")}
}

// TakesInputs reports whether the nodes of a type can unpack a job's inputs as they start.
func (t *NodeType) TakesInputs() bool { return t.hasCommand }

// shareInputs gives the plain pods of a job's own cluster that job's work. The owner may be nil.
func (c *Cluster) shareInputs(owner *record.Owner) {
	if owner == nil || owner.InputsSize == 0 {
		return
	}
	for _, t := range c.Types {
		if t.TakesInputs() {
			process := &t.Template.Process
			process.JobInputs.JobRef = provider.JobRef{Name: owner.Name, ID: owner.ID}
			process.JobInputs.Size = owner.InputsSize
			process.Wrapper = slices.Concat(process.Wrapper, framework.JobWrapper())
		}
	}
}
