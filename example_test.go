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
	if out, err := build.CombinedOutput(); err != nil {
		log.Fatalf("building the plugin: %v\n%s", err, out)
	}
	if err := os.Setenv("PATH", bin); err != nil {
		log.Fatal(err)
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
	// Validate works offline. Calls such as Up, Scale and Down would contact Kubernetes.
	warnings, err := cluster.Validate(ctx)
	fmt.Println(cluster.Name(), warnings, err)
	// Output: demo [] <nil>
}
