package autoscaler

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/podscale/podscale/autoscaler/internal/follow"
	"github.com/podscale/podscale/autoscaler/internal/record"
	"github.com/podscale/podscale/autoscaler/internal/spec"
	"github.com/podscale/podscale/config"
	"github.com/podscale/podscale/internal/holder"
	"github.com/podscale/podscale/provider"
)

// Source is the cluster file and the file mounts that [RenderOptions.Detach] gives to an autoscaler.
type Source struct {
	// Dir is laid out as [provider.SourceDir] is.
	Dir string
	// Digest is that of the source for which the autoscaler was started. The folder may hold an earlier or a later one.
	Digest string
	// RestartHead is as in [UpOptions].
	RestartHead bool
}

// RunFromSource keeps the cluster up as a source describes it, and autoscales it, until ctx ends.
// A cluster that has ended by itself stays down until the source changes.
func (c *Cluster) RunFromSource(ctx context.Context, source Source, observer Observer) error {
	for ctx.Err() == nil {
		// The ending that this process has carried out counts even if the provider could not store it.
		ending, err := c.finishEnding(ctx, observer)
		if ending == nil && err == nil {
			ending, err = c.readEnding(ctx)
		}
		if err == nil && ending != nil && ending.Source == source.Digest {
			c.stayDown(ctx, ending, observer)
			return nil
		}
		if err == nil {
			err = c.upFromSource(ctx, source, observer)
		}
		if err == nil {
			err = follow.Run(ctx, c.leaderConfig(holder.Autoscaler, observer))
		}
		if !errors.Is(err, record.ErrTakenDown) {
			return c.endOfRun(ctx, observer, err)
		}
	}
	return nil
}

// stayDown does not exit, since the pod would be started again and again, and would look broken.
func (c *Cluster) stayDown(ctx context.Context, ending *record.Ending, observer Observer) {
	c.log.Infof("cluster %s stays down until its file changes: %v", c.name, publicEnding(ending))
	if observer.Started != nil {
		observer.Started()
	}
	defer c.keepAlive(ctx, observer)()
	<-ctx.Done()
}

func (c *Cluster) upFromSource(ctx context.Context, source Source, observer Observer) error {
	defer c.keepAlive(ctx, observer)()
	text, archive, err := readSource(source.Dir)
	if err != nil {
		return err
	}
	if spec.SourceDigest(text, archive) != source.Digest {
		// A later source has been applied. Until its autoscaler has brought it up, this one must go on.
		if r, err := record.Read(ctx, c.provider); err != nil || r.Notes.Source == source.Digest {
			return err
		}
		return errors.New("the file and mounts in this pod are not those that it was rendered with; " +
			"apply all that `podscale render -d` prints, and do not edit it")
	}
	withFile := *c
	withFile.file, err = config.Parse(provider.SourceFile, text, config.Options{Name: c.name, Stored: true})
	if err != nil {
		return err
	}
	cluster, err := c.loader.FromArchive(ctx, withFile.file, archive)
	if err != nil {
		return err
	}
	options := UpOptions{RestartHead: source.RestartHead}
	_, _, err = withFile.bootstrapLoaded(ctx, cluster, upRequest{UpOptions: options, source: source.Digest})
	return err
}

func readSource(dir string) (text, archive []byte, err error) {
	text, err = os.ReadFile(filepath.Join(dir, provider.SourceFile))
	parts, _ := filepath.Glob(filepath.Join(dir, provider.SourceMounts, "*"))
	for _, path := range parts {
		part, partErr := os.ReadFile(path)
		archive = append(archive, part...)
		err = errors.Join(err, partErr)
	}
	if err != nil {
		return nil, nil, fmt.Errorf("reading the cluster's source: %w", err)
	}
	return text, archive, nil
}
