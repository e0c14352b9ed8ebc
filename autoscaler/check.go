package autoscaler

import (
	"cmp"
	"context"

	"github.com/podscale/podscale/autoscaler/internal/jobpack"
	"github.com/podscale/podscale/autoscaler/internal/spec"
	"github.com/podscale/podscale/config"
	"github.com/podscale/podscale/provider"
)

// Check checks the text of the cluster's file offline, and returns its warnings. Mistakes come as [config.Problems].
func (c *Cluster) Check(ctx context.Context) ([]config.Problem, error) {
	if err := c.needFile(); err != nil {
		return nil, err
	}
	cluster, err := c.loader.FromText(ctx, c.file)
	if err != nil {
		return nil, err
	}
	return cluster.Warnings, nil
}

// Validate is Check, and also checks that the file's mounts and its job's files can be read, and
// that all of it can be stored.
func (c *Cluster) Validate(ctx context.Context) ([]config.Problem, error) {
	cluster, err := c.loadFile(ctx)
	if err != nil {
		return nil, err
	}
	if c.file.Job != nil {
		if _, err := jobpack.Pack(ctx, spec.SampleJob.ID, *c.file.Job, cluster.Framework); err != nil {
			return nil, config.Problems{c.file.Problem([]string{"job"}, "%v", err)}
		}
	}
	_, err = cluster.BootstrapSpec(nil)
	return cluster.Warnings, err
}

// Mount says how much one entry of file_mounts holds, without what rsync_exclude and rsync_filter leave out.
type Mount struct {
	// Remote is the path on each node, and Local the path on this machine, both as the file has them.
	Remote string `json:"remote"`
	Local  string `json:"local"`
	// Files counts files and symbolic links, but not folders. Bytes is their size before compression.
	Files int   `json:"files"`
	Bytes int64 `json:"bytes"`
}

// Mounts measures the file mounts of the cluster's file, in the file's order. It works offline.
func (c *Cluster) Mounts() ([]Mount, error) {
	if err := c.needFile(); err != nil {
		return nil, err
	}
	var mounts []Mount
	for i, mount := range c.file.FileMounts {
		files, size, err := spec.MeasureMount(c.file, i)
		if err != nil {
			return nil, config.Problems{c.file.Problem([]string{"file_mounts", mount.Remote}, "%v", err)}
		}
		mounts = append(mounts, Mount{Remote: mount.Remote, Local: mount.Local, Files: files, Bytes: size})
	}
	return mounts, nil
}

// RenderOptions adjusts [Cluster.Render].
type RenderOptions struct {
	// AutoscalerImage, if set, includes the objects that [UpOptions.Detach] adds.
	AutoscalerImage string
	// Detach returns only the objects that, once applied, bring the cluster up and autoscale it: see
	// [Cluster.RunFromSource]. It needs AutoscalerImage, or else the file's image.
	Detach bool
	// RestartHead is as in [UpOptions], and is for Detach.
	RestartHead bool
}

// Render returns the objects that Up would make, with one sample node per type. It works offline.
func (c *Cluster) Render(ctx context.Context, options RenderOptions) ([]byte, error) {
	if err := c.needOwnCluster(); err != nil {
		return nil, err
	}
	cluster, err := c.loadFile(ctx)
	if err != nil {
		return nil, err
	}
	var whole provider.Spec
	switch image := cmp.Or(options.AutoscalerImage, c.file.AutoscalerImage); {
	case options.Detach && image == "":
		err = provider.Errorf(provider.ErrInvalid, "rendered objects need an image with podscale: build and push one "+
			"with `make image IMAGE=REGISTRY/podscale:TAG`, then name it with autoscaler_image or --autoscaler-image")
	case options.Detach:
		whole, err = cluster.SourceSpec(image, options.RestartHead)
	default:
		whole, err = cluster.BootstrapSpec(inImage(options.AutoscalerImage))
	}
	if err != nil {
		return nil, err
	}
	return c.provider.Render(ctx, whole)
}

// Diagnose checks the connection, and the rights that the cluster's file needs.
func (c *Cluster) Diagnose(ctx context.Context) (provider.Diagnosis, error) {
	return c.DiagnoseWith(ctx, DiagnoseOptions{})
}

// DiagnoseOptions adjusts [Cluster.DiagnoseWith].
type DiagnoseOptions struct {
	// Detach also checks the rights that [UpOptions.Detach] needs. A file with an autoscaler_image implies it.
	Detach bool
	// Jobs also checks the rights that running jobs needs, which include those. A file with a job key implies it.
	Jobs bool
}

// DiagnoseWith is [Cluster.Diagnose] with options.
func (c *Cluster) DiagnoseWith(ctx context.Context, options DiagnoseOptions) (provider.Diagnosis, error) {
	withJobs := options.Jobs || c.file != nil && c.file.Job != nil
	var image string
	if options.Detach || withJobs {
		image = "podscale" // The rights do not depend on the image.
	}
	var whole provider.Spec
	if c.file != nil {
		var err error
		whole, err = c.bootstrapSpec(ctx, cmp.Or(c.file.AutoscalerImage, image))
		if err != nil {
			return provider.Diagnosis{}, err
		}
	} else if image != "" {
		whole.Autoscaler = &provider.Autoscaler{Image: image}
	}
	if withJobs {
		whole.Job = &provider.JobSetup{JobRef: spec.SampleJob}
		whole.Autoscaler.EndsCluster = true
	}
	return c.provider.Diagnose(ctx, whole)
}

func (c *Cluster) needFile() error {
	if c.file == nil {
		return provider.Errorf(provider.ErrInvalid, "this needs a cluster file, and there is no file %q", c.name)
	}
	return nil
}

// needOwnCluster refuses a file that only describes a job for another file's cluster.
func (c *Cluster) needOwnCluster() error {
	if c.file != nil && c.file.Job != nil && c.file.Job.Cluster != "" {
		return config.Problems{c.file.Problem([]string{"job", "cluster"},
			"this file describes a job for a cluster that is up, and no cluster; start it with `podscale run`")}
	}
	return c.needFile()
}

func (c *Cluster) loadFile(ctx context.Context) (*spec.Cluster, error) {
	if err := c.needFile(); err != nil {
		return nil, err
	}
	return c.loader.FromFile(ctx, c.file)
}

func (c *Cluster) bootstrapSpec(ctx context.Context, autoscalerImage string) (provider.Spec, error) {
	cluster, err := c.loadFile(ctx)
	if err != nil {
		return provider.Spec{}, err
	}
	return cluster.BootstrapSpec(inImage(autoscalerImage))
}

// inImage returns nil for no image.
func inImage(image string) *spec.Detached {
	if image == "" {
		return nil
	}
	return &spec.Detached{Image: image}
}
