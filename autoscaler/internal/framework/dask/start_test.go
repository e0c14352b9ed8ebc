package dask

import (
	"strings"
	"testing"

	"github.com/podscale/podscale/config"
	"github.com/podscale/podscale/provider"
)

func TestOnlyAWorkerThatIsNamedAfterItsPodIsWithdrawable(t *testing.T) {
	for _, c := range []struct {
		args, flags, env string
		want             bool
	}{
		{want: true},
		{flags: "--name=mine"},
		{args: "dask worker"},
		{args: "dask worker --name $(DASK_WORKER_NAME)", want: true},
		{args: `sh -c exec dask worker --name="${PODSCALE_NODE_ID}"`, want: true},
		{args: "dask worker --name gpu-$(DASK_WORKER_NAME)"},
		{args: "dask worker --name $(DASK_WORKER_NAME)", env: "DASK_WORKER_NAME"},
	} {
		shape := provider.Shape{Args: strings.Fields(c.args), Env: strings.Fields(c.env)}
		worker := config.NodeType{Name: "w", StartFlags: strings.Fields(c.flags)}
		start := Framework{}.Start(&config.Cluster{HeadType: "head"}, worker, shape)
		if got := start.Tags[provider.TagWithdrawable] != ""; got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}
