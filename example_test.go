package podscale_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/podscale/podscale"
)

// TestMain puts the plugin on PATH, as installing podscale does.
func TestMain(m *testing.M) {
	bin, _ := filepath.Abs(".cache/test-bin")
	build := exec.Command("go", "build", "-o", bin+"/", "./cmd/...")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil || os.Setenv("PATH", bin) != nil {
		log.Fatalf("building the plugin: %v\n%s", err, out)
	}
	m.Run()
}

func ExampleOpen() {
	ctx := context.Background()
	cluster, err := podscale.Open(ctx, "examples/ray/cluster.yaml", podscale.Options{Namespace: "ml"})
	if err != nil {
		log.Fatal(err)
	}
	defer cluster.Close()
	// Up, Scale and Down would now reach Kubernetes. Validate needs none.
	warnings, err := cluster.Validate(ctx)
	fmt.Println(cluster.Name(), warnings, err)
	// Output: demo [] <nil>
}
