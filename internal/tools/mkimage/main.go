// Command mkimage builds the autoscaler's container image without a container engine. The image has no base: it
// holds only podscale and its Kubernetes plugin, both statically linked, and an empty /tmp.
package main

import (
	"archive/tar"
	"bytes"
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/podscale/podscale/internal/archive"
)

const (
	// localName is the image's name if it is not pushed.
	localName   = "podscale:dev"
	nonRootUser = "65532:65532"
)

func main() {
	ldflags := flag.String("ldflags", "", "flags for the linker")
	out := flag.String("out", "dist", "the `folder` for one archive per architecture")
	push := flag.String("push", "", "the `image` to push to, with the credentials of docker login")
	architectures := flag.String("arch", "amd64,arm64", "the architectures")
	flag.Parse()
	log.SetFlags(0)
	if err := run(strings.Split(*architectures, ","), *ldflags, *out, *push); err != nil {
		log.Fatal(err)
	}
}

func run(architectures []string, ldflags, out, push string) error {
	if push == "" {
		defer fmt.Printf("The archives hold %s. To push it instead: make image IMAGE=REGISTRY/podscale:TAG\n",
			localName)
	}
	tag, err := name.NewTag(cmp.Or(push, localName))
	err = errors.Join(err, os.MkdirAll(out, 0o755))
	if err != nil {
		return err
	}
	index := mutate.IndexMediaType(empty.Index, types.DockerManifestList)
	for _, architecture := range architectures {
		image, err := build(architecture, ldflags)
		if err != nil {
			return err
		}
		file := filepath.Join(out, "podscale-image-"+architecture+".tar")
		if err := tarball.WriteToFile(file, tag, image); err != nil {
			return err
		}
		fmt.Println("wrote", file)
		index = mutate.AppendManifests(index, mutate.IndexAddendum{
			Add:        image,
			Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: architecture}},
		})
	}
	if push == "" {
		return nil
	}
	if err := remote.WriteIndex(tag, index, remote.WithAuthFromKeychain(authn.DefaultKeychain)); err != nil {
		return fmt.Errorf("pushing %s: %w", push, err)
	}
	fmt.Println("pushed", push)
	return nil
}

func build(architecture, ldflags string) (v1.Image, error) {
	dir, err := os.MkdirTemp("", "podscale-image-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	if err := compile(dir, architecture, ldflags); err != nil {
		return nil, fmt.Errorf("compiling for %s: %w", architecture, err)
	}
	layer, err := programsLayer(dir)
	if err != nil {
		return nil, err
	}
	base, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS:           "linux",
		Architecture: architecture,
		RootFS:       v1.RootFS{Type: "layers"},
		Config:       v1.Config{Entrypoint: []string{"/bin/podscale"}, User: nonRootUser, Env: []string{"PATH=/bin"}},
	})
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(base, layer)
}

// compile builds podscale's programs for Linux into dir. It needs no context, because Ctrl-C signals the compiler too.
func compile(dir, architecture, ldflags string) error {
	command := exec.Command("go", "build", "-tags", "grpcnotrace", "-ldflags", ldflags,
		"-o", dir+"/", "github.com/podscale/podscale/cmd/...")
	command.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS=linux", "GOARCH="+architecture)
	command.Stderr = os.Stderr
	return command.Run()
}

// programsLayer returns a layer with the files of dir in /bin, and a /tmp that anyone can write to.
func programsLayer(dir string) (v1.Layer, error) {
	// Fixed modes and times make the build reproducible: the same source gives the same digest.
	normalize := func(header *tar.Header) bool {
		header.Mode = 0o755
		header.ModTime = time.Unix(0, 0)
		return true
	}
	var content bytes.Buffer
	files := tar.NewWriter(&content)
	tmpErr := files.WriteHeader(&tar.Header{Name: "tmp", Typeflag: tar.TypeDir, Mode: 0o1777})
	binErr := archive.Pack(context.Background(), files, dir, "bin", normalize)
	if err := errors.Join(tmpErr, binErr, files.Close()); err != nil {
		return nil, err
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(content.Bytes())), nil }
	return tarball.LayerFromOpener(open, tarball.WithCompressedCaching)
}
