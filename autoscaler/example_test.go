package autoscaler_test

import (
	"context"
	"fmt"
	"log"

	"github.com/podscale/podscale/autoscaler"
	"github.com/podscale/podscale/config"
	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/providertest"
)

func ExampleCluster_Scale() {
	ctx := context.Background()
	const text = `
cluster_name: pool
framework: none
available_node_types:
  small: {node_config: {image: busybox}}
`
	file, _ := config.Parse("cluster.yaml", []byte(text), config.Options{})
	memory, _ := new(providertest.Memory).Open(ctx, provider.Config{Cluster: file.Name})
	cluster := autoscaler.New(memory, autoscaler.Options{File: file})
	defer cluster.Close()

	if err := cluster.Up(ctx, autoscaler.UpOptions{}); err != nil {
		log.Panic(err)
	}
	sizes := map[string]autoscaler.Size{"small": autoscaler.Exactly(3)}
	if err := cluster.Scale(ctx, sizes, autoscaler.ScaleOptions{Wait: true}); err != nil {
		log.Panic(err)
	}
	status, _ := cluster.Status(ctx)
	fmt.Println(status.Type("small").Running)
	// Output: 3
}
