// Command mkimage builds the autoscaler's image with no container engine: two static programs, and nothing else.
package main

import (
	"archive/tar"
	"bytes"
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
	localName = "podscale:dev"
	nonRoot   = "65532:65532"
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
		defer fmt.Printf("The archives hold %s. To push it instead: make image IMAGE=REGISTRY/podscale:TAG\n", localName)
	}
	tag, err := name.NewTag(map[bool]string{true: localName, false: push}[push == ""])
	if err = errors.Join(err, os.MkdirAll(out, 0o755)); err != nil {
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
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: architecture}}})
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
	compile := exec.Command("go", "build", "-ldflags", ldflags, "-o", dir+"/", "github.com/podscale/podscale/cmd/...") //nolint:noctx // Ctrl-C reaches it
	compile.Env, compile.Stderr = append(os.Environ(), "CGO_ENABLED=0", "GOOS=linux", "GOARCH="+architecture), os.Stderr
	if err := compile.Run(); err != nil {
		return nil, fmt.Errorf("compiling for %s: %w", architecture, err)
	}
	var content bytes.Buffer
	files := tar.NewWriter(&content)
	err = errors.Join(files.WriteHeader(&tar.Header{Name: "tmp", Typeflag: tar.TypeDir, Mode: 0o1777}), archive.Pack(files, dir, "bin", func(header *tar.Header) bool {
		header.Mode, header.ModTime = 0o755, time.Unix(0, 0) // the same source gives the same digest
		return true
	}), files.Close())
	if err != nil {
		return nil, err
	}
	layer, err := tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(content.Bytes())), nil }, tarball.WithCompressedCaching)
	if err != nil {
		return nil, err
	}
	base, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS: "linux", Architecture: architecture, RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{Entrypoint: []string{"/bin/podscale"}, User: nonRoot, Env: []string{"PATH=/bin"}},
	})
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(base, layer)
}
