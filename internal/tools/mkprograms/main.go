// Command mkprograms packs the Linux programs that a release carries for `podscale up -d`. It leaves out those that the
// release has unpacked anyway.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/podscale/podscale/internal/programs"
)

const providerType = "kubernetes"

func main() {
	tags := flag.String("tags", "", "build tags")
	ldflags := flag.String("ldflags", "", "flags for the linker")
	out := flag.String("out", "bin", "the `folder` of the release's own programs")
	platform := flag.String("platform", "", "the release's own platform, such as linux/amd64")
	flag.Parse()
	log.SetFlags(0)
	for _, architecture := range programs.Architectures {
		if *platform == "linux/"+architecture {
			continue
		}
		if err := write(*out, architecture, *tags, *ldflags); err != nil {
			log.Fatalf("packing the programs for %s: %v", architecture, err)
		}
	}
}

func write(out, architecture, tags, ldflags string) error {
	dir, err := os.MkdirTemp("", "podscale-programs-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	build := exec.Command("go", "build", "-tags", tags, "-ldflags", ldflags,
		"-o", dir+"/", "github.com/podscale/podscale/cmd/...")
	build.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS=linux", "GOARCH="+architecture)
	build.Stderr = os.Stderr
	if err := build.Run(); err != nil {
		return fmt.Errorf("compiling: %w", err)
	}
	archive, err := programs.Pack(context.Background(), dir, providerType)
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(out, programs.ArchiveName(providerType, architecture)), archive, 0o644)
}
