// Command scale-calls sizes a cluster that is up from Go, as a training program would around its busy phase.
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

	// The calls below work without this. With it, nodes are also replaced between them.
	go func() {
		if err := cluster.Run(ctx, autoscaler.Observer{}); err != nil {
			log.Print(err)
		}
	}()
	defer cancel()

	if err := cluster.Scale(ctx, map[string]autoscaler.Size{"worker": autoscaler.Between(2, 10)}, autoscaler.ScaleOptions{Wait: true}); err != nil {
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
	if status, err = cluster.Wait(ctx); err != nil {
		return err
	}
	fmt.Println("training on", status.Type("worker").Running, "workers")

	if err := cluster.Request(ctx); err != nil {
		return err
	}
	return cluster.Scale(ctx, map[string]autoscaler.Size{"worker": autoscaler.Exactly(0)}, autoscaler.ScaleOptions{Wait: true})
}
