// Command scale-calls resizes a running cluster from Go, as a training program would around its busy phase.
//
//	podscale up --no-autoscale examples/pods/cluster.yaml
//	go run ./examples/scale-calls pool
//
// podscale-provider-kubernetes must be on PATH.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/podscale/podscale"
	"github.com/podscale/podscale/autoscaler"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: scale-calls CLUSTER")
	}
	if err := run(os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func run(fileOrName string) error {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	defer cancel()
	cluster, err := podscale.Open(ctx, fileOrName, podscale.Options{})
	if err != nil {
		return err
	}
	defer cluster.Close()

	// The calls below work without an autoscaler. Running one also replaces nodes that are lost between the calls.
	go func() {
		if err := cluster.Run(ctx, autoscaler.Observer{}); err != nil {
			log.Print(err)
		}
	}()
	defer cancel()

	sizes := map[string]autoscaler.Size{"worker": autoscaler.Between(2, 10)}
	if err := cluster.Scale(ctx, sizes, autoscaler.ScaleOptions{Wait: true}); err != nil {
		return err
	}
	status, err := cluster.Status(ctx)
	if err != nil {
		return err
	}
	fmt.Println("warming up on", status.Type("worker").Running, "workers")

	if err := cluster.Request(ctx, autoscaler.Bundle{Resources: map[string]float64{"CPU": 1}, Count: 6}); err != nil {
		return err
	}
	status, err = cluster.Wait(ctx)
	if err != nil {
		return err
	}
	fmt.Println("training on", status.Type("worker").Running, "workers")

	// A request with no bundles clears the previous one.
	if err := cluster.Request(ctx); err != nil {
		return err
	}
	sizes = map[string]autoscaler.Size{"worker": autoscaler.Exactly(0)}
	return cluster.Scale(ctx, sizes, autoscaler.ScaleOptions{Wait: true})
}
