package kubernetes_test

import (
	"context"
	"fmt"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes"
)

func ExampleOpen() {
	ctx := context.Background()
	p, _ := kubernetes.Open(ctx, provider.Config{Cluster: "train", Namespace: "ml"})
	defer p.Close()
	// Create would make pods of this template. Inspect needs no API server.
	gpu := provider.Template{Type: "gpu", Config: []byte("{image: rayproject/ray, cpu: 8, gpu: 1}")}
	inspection, _ := p.Inspect(ctx, provider.Spec{Templates: []provider.Template{gpu}})
	fmt.Println(inspection.Shapes["gpu"].Resources)
	// Output: map[CPU:8 GPU:1]
}
