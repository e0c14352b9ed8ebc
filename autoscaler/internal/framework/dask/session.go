package dask

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/podscale/podscale/autoscaler/internal/framework"
	"github.com/podscale/podscale/autoscaler/internal/plan"
	"github.com/podscale/podscale/provider"
)

const (
	// spillThreshold is the fraction of the workers' memory that stored results may fill. Above it, Dask starts to
	// spill them to disk.
	spillThreshold = 0.6
	// memoryBundle is the size of the bundles in which memory is requested.
	memoryBundle = 32 << 20
)

// errNoSuchCall comes from the preload of an earlier podscale, which stays for as long as its head does.
var errNoSuchCall = errors.New("it answered 404 Not Found")

// session calls the HTTP endpoint that preload.py adds to Dask's scheduler.
type session struct {
	store  provider.Store
	client *http.Client
	token  atomic.Value
}

// Connect implements [framework.Framework].
func (Framework) Connect(p provider.Provider, head provider.Node) framework.Session {
	return &session{store: p, client: &http.Client{Transport: &http.Transport{
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			if framework.SpeaksTLS(head) {
				return framework.DialTLS(ctx, p, head.ID, preloadPort)
			}
			return framework.Dial(ctx, p, head.ID, preloadPort)
		},
	}}}
}

func (s *session) Close() { s.client.CloseIdleConnections() }

// authToken returns the cluster's token, which it reads from the store at first use.
func (s *session) authToken(ctx context.Context) (string, error) {
	if token, ok := s.token.Load().(string); ok {
		return token, nil
	}
	token, err := s.store.Token(ctx)
	if err != nil {
		return "", err
	}
	s.token.Store(token)
	return token, nil
}

func (s *session) call(ctx context.Context, method, path string, body []byte, reply any) error {
	token, err := s.authToken(ctx)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, method, "http://scheduler"+path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := s.client.Do(request)
	if err != nil {
		return fmt.Errorf("asking Dask's scheduler: %w", err)
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusNotFound {
		return fmt.Errorf("asking Dask's scheduler: %w", errNoSuchCall)
	}
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("asking Dask's scheduler: it answered %s", response.Status)
	}
	return json.NewDecoder(response.Body).Decode(reply)
}

// state is the response of preload.py to a GET request.
type state struct {
	Workers []struct {
		Name, Host      string
		Threads, Stored float64
		MemoryLimit     float64 `json:"memory_limit"`
		Resources       plan.Resources
		Busy, Closing   bool
		IdleSeconds     float64 `json:"idle_seconds"`
	}
	Demand []struct {
		Resources plan.Resources
		Threads   int
	}
}

func (s *session) Observe(ctx context.Context) (framework.Snapshot, error) {
	var reply state
	if err := s.call(ctx, http.MethodGet, "/workers", nil, &reply); err != nil {
		return framework.Snapshot{}, err
	}
	return reply.snapshot(), nil
}

// snapshot expresses the demand as floors, and not as waiting work. Dask assigns a worker more tasks than it has
// threads, so tasks do not wait for free resources as they do in Ray.
func (s state) snapshot() framework.Snapshot {
	snapshot := framework.Snapshot{Demand: plan.Demand{Known: true}}
	stored := 0.0
	for _, worker := range s.Workers {
		total := plan.Resources{}
		maps.Copy(total, worker.Resources)
		total["CPU"] = worker.Threads
		total["memory"] = worker.MemoryLimit
		if worker.MemoryLimit > 0 {
			stored += worker.Stored
		}
		snapshot.Processes = append(snapshot.Processes, framework.Process{
			Handle: worker.Name,
			Node:   worker.Name,
			IP:     worker.Host,
			Member: plan.Member{
				Total:     total,
				Available: total,
				Busy:      worker.Busy,
				Closing:   worker.Closing,
				IdleFor:   time.Duration(worker.IdleSeconds * float64(time.Second)),
			},
		})
	}
	tasks := plan.Floor{Source: "tasks"}
	for _, need := range s.Demand {
		resources := plan.Resources{"CPU": 1}
		maps.Copy(resources, need.Resources)
		tasks.Requests = append(tasks.Requests, plan.Request{Resources: resources, Count: need.Threads})
	}
	snapshot.Demand.Floors = []plan.Floor{tasks}
	if bundles := int(math.Floor(stored / spillThreshold / memoryBundle)); bundles > 0 {
		memory := plan.Request{Resources: plan.Resources{"memory": memoryBundle}, Count: bundles}
		results := plan.Floor{Source: "stored results", Requests: []plan.Request{memory}}
		snapshot.Demand.Floors = append(snapshot.Demand.Floors, results)
	}
	return snapshot
}

// retire asks the scheduler to move the results off some workers and close them. It returns the reason for each
// worker that stays. With force, a worker is retired even if it is running tasks.
func (s *session) retire(ctx context.Context, handles []string, force bool) (map[string]string, error) {
	body, err := json.Marshal(map[string]any{"workers": handles, "force": force})
	if err != nil {
		return nil, err
	}
	var reply struct{ Refused map[string]string }
	if err := s.call(ctx, http.MethodPost, "/workers", body, &reply); err != nil {
		return nil, err
	}
	if reply.Refused == nil {
		return nil, fmt.Errorf("asking Dask's scheduler to retire %d workers: it gave no verdict", len(handles))
	}
	return reply.Refused, nil
}

func (s *session) Drain(ctx context.Context, handles []string) (map[string]string, error) {
	return s.retire(ctx, handles, false)
}

func (s *session) Withdraw(ctx context.Context, nodes []provider.Node) (map[string]framework.Verdict, error) {
	var pods []string
	for _, node := range nodes {
		pods = append(pods, node.ID)
	}
	body, err := json.Marshal(map[string]any{"pods": pods})
	if err != nil {
		return nil, err
	}
	var reply struct{ Joined []string }
	verdict := framework.Barred
	switch err := s.call(ctx, http.MethodPost, "/withdrawals", body, &reply); {
	case errors.Is(err, errNoSuchCall):
		verdict = framework.Unbarrable
	case err != nil:
		return nil, err
	case reply.Joined == nil:
		return nil, fmt.Errorf("asking Dask's scheduler to bar %d workers: it gave no verdict", len(pods))
	}
	verdicts := make(map[string]framework.Verdict, len(pods))
	for _, pod := range pods {
		verdicts[pod] = verdict
	}
	for _, pod := range reply.Joined {
		verdicts[pod] = framework.Joining
	}
	return verdicts, nil
}

func (s *session) Evacuate(ctx context.Context, handles []string, _ time.Time) error {
	_, err := s.retire(ctx, handles, true)
	return err
}

// Report does nothing, because Dask has nowhere to display a report.
func (*session) Report(context.Context, framework.Report) error { return nil }
