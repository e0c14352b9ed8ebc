package ray

import (
	"context"
	"fmt"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/podscale/podscale/autoscaler/internal/framework"
	"github.com/podscale/podscale/autoscaler/internal/framework/ray/gcs"
	"github.com/podscale/podscale/provider"
)

// The GCS cannot refuse a raylet, so its key-value store decides: a worker's `ray start` and the autoscaler each put a
// value under the node's id unless there is one. join_hook.py has the worker's side, with the same words.
const (
	joinNamespace = "podscale"
	joining       = "joining"
	withdrawn     = "withdrawn"

	parallelWithdrawals = 256
)

func (s *session) Withdraw(ctx context.Context, nodes []provider.Node) (map[string]framework.Verdict, error) {
	var mu sync.Mutex
	var calls errgroup.Group
	calls.SetLimit(parallelWithdrawals)
	verdicts := make(map[string]framework.Verdict, len(nodes))
	for _, node := range nodes {
		calls.Go(func() error {
			verdict, err := s.bar(ctx, node.ID)
			mu.Lock()
			defer mu.Unlock()
			verdicts[node.ID] = verdict
			return err
		})
	}
	err := calls.Wait()
	return verdicts, err
}

func (s *session) bar(ctx context.Context, id string) (framework.Verdict, error) {
	key, namespace := []byte(id), []byte(joinNamespace)
	stored, err := s.kv.InternalKVPut(ctx, &gcs.Entry{Key: key, Value: []byte(withdrawn), Namespace: namespace})
	if err != nil {
		return framework.Unanswered, err
	}
	if stored.GetAdded() {
		return framework.Barred, nil
	}
	// The value that came first may be that of an earlier attempt.
	first, err := s.kv.InternalKVGet(ctx, &gcs.Key{Key: key, Namespace: namespace})
	switch {
	case err != nil:
		return framework.Unanswered, err
	case string(first.GetValue()) == withdrawn:
		return framework.Barred, nil
	case string(first.GetValue()) == joining:
		return framework.Joining, nil
	}
	return framework.Unanswered, fmt.Errorf("asking Ray's GCS to bar node %s: it gave no verdict", id)
}
