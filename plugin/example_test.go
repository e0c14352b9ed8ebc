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
	// plugin.Find("kubernetes") gives the real plugin's path. Here this program plays one, by calling plugin.Serve.
	_ = os.Setenv("PLAY", "plugin")
	ctx := context.Background()
	p, err := plugin.Load(ctx, os.Args[0], provider.Config{Cluster: "train"}, plugin.LoadOptions{})
	if err != nil {
		log.Fatal(err)
	}
	defer p.Close()
	nodes, err := p.Create(ctx, provider.CreateRequest{ID: "first", Count: 2, Template: provider.Template{Type: "small"}})
	fmt.Println(len(nodes), nodes[1].Type(), err)
	// Output: 2 small <nil>
}
