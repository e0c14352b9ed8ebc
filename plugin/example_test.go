package plugin_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/podscale/podscale/plugin"
	"github.com/podscale/podscale/provider"
)

func ExampleLoad() {
	// A real host gets the path from plugin.Find("kubernetes"). This example starts its own test binary instead,
	// which calls plugin.Serve when this variable is set.
	_ = os.Setenv("TEST_BINARY_ROLE", "plugin")
	ctx := context.Background()
	p, err := plugin.Load(ctx, os.Args[0], provider.Config{Cluster: "train"}, plugin.LoadOptions{})
	if err != nil {
		log.Fatal(err)
	}
	defer p.Close()
	request := provider.CreateRequest{ID: "first", Count: 2, Template: provider.Template{Type: "small"}}
	nodes, err := p.Create(ctx, request)
	fmt.Println(len(nodes), nodes[1].Type(), err)
	// Output: 2 small <nil>
}
