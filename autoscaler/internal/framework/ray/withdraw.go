package ray

import (
	"context"
	_ "embed"
	"fmt"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/podscale/podscale/autoscaler/internal/framework"
	"github.com/podscale/podscale/autoscaler/internal/framework/ray/gcs"
	"github.com/podscale/podscale/internal/shell"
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

//go:embed join_hook.py
var joinHook string

// installJoinHook has each Python that the script starts load the hook. Running inside `ray start` spares a second
// import of Ray, and also works for a user's own start commands, whichever Python and credentials they give it.
var installJoinHook = `if podscale_hook=$(mktemp -d /dev/shm/podscale-XXXXXX 2>/dev/null || mktemp -d) &&
  printf %s ` + shell.Word(joinHook) + ` >"$podscale_hook/sitecustomize.py"
then export PYTHONPATH="$podscale_hook${PYTHONPATH:+:$PYTHONPATH}"
else echo "podscale: no temporary folder can be written, so this pod joins even if it was withdrawn" >&2; fi
`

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
