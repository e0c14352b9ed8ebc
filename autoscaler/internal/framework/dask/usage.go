package dask

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/podscale/podscale/autoscaler/internal/framework"
)

// Usage implements [framework.UsageReporter].
func (s *session) Usage(ctx context.Context) (framework.Usage, error) {
	var reply struct {
		Clients, Datasets []string
		HasTasks          bool `json:"has_tasks"`
		Events            int64
	}
	err := s.call(ctx, http.MethodGet, "/usage", nil, &reply)
	if errors.Is(err, errNoSuchCall) {
		err = errors.New("an earlier podscale started the scheduler, so it cannot tell; " +
			"`podscale nodes terminate` replaces it, which ends what runs on the cluster")
	}
	usage := framework.Usage{Mark: fmt.Sprint(reply.Events)}
	for _, client := range reply.Clients {
		usage.Users = append(usage.Users, "the Dask client "+client)
	}
	for _, dataset := range reply.Datasets {
		usage.Users = append(usage.Users, "the published dataset "+dataset)
	}
	if reply.HasTasks && len(usage.Users) == 0 {
		usage.Users = []string{"Dask tasks or results that have no client, as in a Variable or from fire_and_forget"}
	}
	return usage, err
}
