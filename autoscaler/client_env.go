package autoscaler

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/podscale/podscale/autoscaler/internal/framework"
	"github.com/podscale/podscale/autoscaler/internal/record"
	"github.com/podscale/podscale/autoscaler/internal/report"
	"github.com/podscale/podscale/provider"
)

// ClientEnv returns the variables with which Ray's or Dask's client on this machine connects to the head, through its
// usual ports on loopback. No variable holds a secret. Those are written to files of mode 0600 in dir, or, if that is
// empty, in a folder for this cluster under the user's cache folder.
func (c *Cluster) ClientEnv(ctx context.Context, dir string) (map[string]string, error) {
	r, err := record.Read(ctx, c.provider)
	if err != nil {
		return nil, c.withEnding(ctx, err)
	}
	file, err := c.loader.ParseRecord(r)
	if err != nil {
		return nil, err
	}
	configurer, ok := c.loader.Frameworks[file.Framework].(framework.ClientConfigurer)
	if !ok {
		return nil, provider.Errorf(provider.ErrInvalid,
			"cluster %s runs neither Ray nor Dask, so it has no client", c.name)
	}
	head, err := c.Head(ctx)
	if err != nil {
		return nil, err
	}
	client := framework.LocalClient{Env: map[string]string{}, Paths: map[string]string{}, Files: map[string][]byte{}}
	if err := configurer.ConfigureClient(ctx, c.provider, head, &client); err != nil || len(client.Files) == 0 {
		return client.Env, err
	}
	if dir == "" {
		cache, err := os.UserCacheDir()
		if err != nil {
			return nil, fmt.Errorf("finding a folder for the cluster's keys: %w; name one with --dir", err)
		}
		dir = filepath.Join(cache, "podscale", "clients", filepath.Base(r.Incarnation))
	}
	dir, err = writeSecrets(dir, client.Files)
	if err != nil {
		return nil, fmt.Errorf("writing the cluster's keys: %w", err)
	}
	for variable, name := range client.Paths {
		client.Env[variable] = filepath.Join(dir, name)
	}
	return client.Env, nil
}

// writeSecrets returns the folder's absolute path. It puts a new file in place of one that exists, since that may be
// open to others, and a client may be reading it.
func writeSecrets(dir string, files map[string][]byte) (string, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	for name, content := range files {
		file, err := os.CreateTemp(dir, name+"-*")
		if err != nil {
			return "", err
		}
		defer os.Remove(file.Name())
		_, writeErr := file.Write(content)
		if err := errors.Join(writeErr, file.Close()); err != nil {
			return "", err
		}
		if err := os.Rename(file.Name(), filepath.Join(dir, name)); err != nil {
			return "", err
		}
	}
	return filepath.Abs(dir)
}

// NeedsClientEnv reports whether the head is known to refuse a client that lacks the [Cluster.ClientEnv].
func (c *Cluster) NeedsClientEnv(ctx context.Context) bool {
	if head, err := c.Head(ctx); err == nil && head.Tags[framework.TagSecurity] != "" {
		return true
	}
	stored, _ := report.ReadStored(ctx, c.provider)
	return stored.Head != nil && stored.Head.NeedsToken
}
