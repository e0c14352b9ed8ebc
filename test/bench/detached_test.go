package bench

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podscale/podscale/test/sandbox"
)

// BenchmarkDetached measures what `up -d` adds to `up`, for a Dask cluster on real pods and with the programs that
// `make build` makes. Each turn has a new namespace, so the programs are stored each time.
func BenchmarkDetached(b *testing.B) {
	bin := buildPrograms(b)
	box := sandbox.Start(b, "-tier", "node")
	file := filepath.Join(b.TempDir(), "cluster.yaml")
	must(b, os.WriteFile(file, []byte(clusterFile("dask", sandbox.DaskImage)), 0o600))
	run := func(namespace string, args ...string) float64 {
		flags := []string{"--kubeconfig", box.Kubeconfig, "-n", namespace, "--log-level=error"}
		cmd := exec.Command(filepath.Join(bin, "podscale"), append(flags, args...)...)
		cmd.Stderr = os.Stderr
		began := time.Now()
		must(b, cmd.Run())
		return time.Since(began).Seconds()
	}
	got := samples{}
	var parts, size int
	for round := range *rounds + 1 {
		if round == 1 { // The first round only warms the machine up.
			clear(got)
		}
		for _, flag := range []string{"--no-autoscale", "-d"} {
			namespace := box.Namespace(b)
			got.add(flag, run(namespace, "up", flag, file))
			options := metav1.ListOptions{LabelSelector: "podscale.io/component=programs"}
			stored, err := box.Client.CoreV1().ConfigMaps(namespace).List(b.Context(), options)
			must(b, err)
			parts, size = len(stored.Items), 0
			for _, part := range stored.Items {
				size += len(part.BinaryData["part"])
			}
			run(namespace, "down", "--yes", file)
			coolDown()
		}
	}
	printTable("until a Dask cluster is ready | time",
		"`up` | "+got.spread("--no-autoscale", "%.1f", "s"),
		"`up -d` | "+got.spread("-d", "%.1f", "s"),
		fmt.Sprintf("what `-d` adds | %.1f s", got.median("-d")-got.median("--no-autoscale")))
	fmt.Printf("The programs of one architecture take %.1f MB in %d ConfigMaps.\n", float64(size)/1e6, parts)
}

// buildPrograms returns a folder with the programs that `make build` makes, which are smaller than those of the tests.
func buildPrograms(b *testing.B) string {
	bin := filepath.Join(sandbox.Root(), ".cache", "bench-bin")
	build := exec.Command("make", "--silent", "-C", sandbox.Root(), "build", "BIN="+bin)
	build.Stderr = os.Stderr
	must(b, build.Run())
	return bin
}
