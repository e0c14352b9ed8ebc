// Command podscale runs and autoscales Ray and Dask clusters on Kubernetes.
package main

import (
	"os"

	"github.com/podscale/podscale/internal/cli"
)

func main() { os.Exit(cli.Main(os.Args[1:])) }
