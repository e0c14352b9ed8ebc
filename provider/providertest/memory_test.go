package providertest_test

import (
	"context"
	"fmt"
	"testing"

	"go.uber.org/goleak"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/providertest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestMemoryConforms(t *testing.T) {
	providertest.Suite{Open: new(providertest.Memory).Open, Template: provider.Template{Type: "small"}}.Run(t)
}

func ExampleMemory() {
	ctx := context.Background()
	p, _ := new(providertest.Memory).Open(ctx, provider.Config{Cluster: "test"})
	request := provider.CreateRequest{ID: "first", Count: 2, Template: provider.Template{Type: "small"}}
	_, _ = p.Create(ctx, request)
	_, _ = p.Create(ctx, request)
	nodes, _ := p.List(ctx, provider.Filter{})
	fmt.Println(len(nodes), nodes[0].State)
	// Output: 2 running
}
