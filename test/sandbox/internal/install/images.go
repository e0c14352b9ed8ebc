package install

import (
	"context"
	"os"
	"path/filepath"
	"runtime"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

// The sandbox has no registry. Its images are built here and take the names of public ones,
// so that the same cluster file runs in the sandbox and on a real cluster.
const (
	BusyboxImage     = "busybox:1.36"
	RayImage         = "rayproject/ray:2.54.0"
	DaskImage        = "daskdev/dask:2026.8.0"
	daskDefaultImage = "ghcr.io/dask/dask:2026.8.0-py3.11" // KubeCluster derives this name from python.yml's versions.
	// tokenImage turns Ray's token authentication on by itself, as Ray does from 2.61.
	tokenImage       = RayImage + "-token"
	redisImage       = "redis:8.8"
	tensorBoardImage = "tensorflow/tensorflow:2.20.0"
)

// imageRecipe must be raised whenever the code that builds the images changes, so that cached ones are rebuilt.
const imageRecipe = "5"

// Images builds one archive with a busybox image and an image of the Python environment that a file describes.
func Images(ctx context.Context, environment string) (string, error) {
	python, err := Environment(ctx, environment)
	if err != nil {
		return "", err
	}
	pins, err := os.ReadFile(environment)
	if err != nil {
		return "", err
	}
	archive := python + "-images.tar"
	return archive, once(filepath.Base(archive), imageRecipe+python+string(pins), func() error {
		base, err := busyboxLayer(ctx)
		if err != nil {
			return err
		}
		libraries, err := pythonLayer(ctx, python)
		if err != nil {
			return err
		}
		small, err := image(v1.Config{Cmd: []string{"sleep", "2147483647"}, Env: []string{"PATH=/bin"}}, base)
		if err != nil {
			return err
		}
		// Like Ray's own image, it runs as an ordinary user.
		config := v1.Config{Cmd: []string{"bash"}, User: "1000", WorkingDir: "/home/ray", Env: []string{
			"PATH=" + python + "/bin:/bin", "HOME=/home/ray", "RAY_USAGE_STATS_ENABLED=0",
		}}
		large, err := image(config, base, libraries)
		if err != nil {
			return err
		}
		config.Env = append(config.Env, "RAY_AUTH_MODE=token")
		withToken, err := image(config, base, libraries)
		if err != nil {
			return err
		}
		return tarball.MultiRefWriteToFile(archive, map[name.Reference]v1.Image{
			name.MustParseReference(BusyboxImage):     small,
			name.MustParseReference(RayImage):         large,
			name.MustParseReference(DaskImage):        large,
			name.MustParseReference(daskDefaultImage): large,
			name.MustParseReference(tokenImage):       withToken,
			name.MustParseReference(redisImage):       large,
			name.MustParseReference(tensorBoardImage): large,
		})
	})
}

func image(config v1.Config, layers ...v1.Layer) (v1.Image, error) {
	base, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS: "linux", Architecture: runtime.GOARCH, Config: config, RootFS: v1.RootFS{Type: "layers"},
	})
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(base, layers...)
}
