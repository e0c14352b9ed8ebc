package dask

import (
	"bytes"
	"context"
	"encoding/json"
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
	// storedShare is how much of the workers' memory results may fill. Dask starts to spill there.
	storedShare = 0.6
	// memoryStep is the size of the bundles in which memory is asked for.
	memoryStep = 32 << 20
)

type session struct {
	store  provider.Store
	client *http.Client
	token  atomic.Value
}

// Connect implements [framework.Framework].
func (Framework) Connect(p provider.Provider, head provider.Node) framework.Session {
	return &session{store: p, client: &http.Client{Transport: &http.Transport{
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return framework.Dial(ctx, p, head.ID, preloadPort)
		},
	}}}
}

func (s *session) Close() { s.client.CloseIdleConnections() }

func (s *session) call(ctx context.Context, method string, body []byte, reply any) error {
	token, ok := s.token.Load().(string)
	if !ok {
		var err error
		if token, err = s.store.Token(ctx); err != nil {
			return err
		}
		s.token.Store(token)
	}
	request, err := http.NewRequestWithContext(ctx, method, "http://scheduler/workers", bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := s.client.Do(request)
	if err != nil {
		return fmt.Errorf("asking Dask's scheduler: %w", err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("asking Dask's scheduler: it answered %s", response.Status)
	}
	return json.NewDecoder(response.Body).Decode(reply)
}

// state is the preload's answer.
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
	if err := s.call(ctx, http.MethodGet, nil, &reply); err != nil {
		return framework.Snapshot{}, err
	}
	return reply.snapshot(), nil
}

// snapshot states the demand as floors: Dask hands a worker more tasks than it has threads, so nothing "waits".
func (s state) snapshot() framework.Snapshot {
	snapshot := framework.Snapshot{Demand: plan.Demand{Known: true}}
	stored := 0.0
	for _, worker := range s.Workers {
		total := plan.Resources{}
		maps.Copy(total, worker.Resources)
		total["CPU"], total["memory"] = worker.Threads, worker.MemoryLimit
		if worker.MemoryLimit > 0 {
			stored += worker.Stored
		}
		snapshot.Processes = append(snapshot.Processes, framework.Process{Handle: worker.Name, Node: worker.Name, IP: worker.Host, Member: plan.Member{
			Total: total, Available: total, Busy: worker.Busy, Closing: worker.Closing, IdleFor: time.Duration(worker.IdleSeconds * float64(time.Second)),
		}})
	}
	tasks := plan.Floor{Source: "tasks"}
	for _, need := range s.Demand {
		resources := plan.Resources{"CPU": 1}
		maps.Copy(resources, need.Resources)
		tasks.Requests = append(tasks.Requests, plan.Request{Resources: resources, Count: need.Threads})
	}
	snapshot.Demand.Floors = []plan.Floor{tasks}
	if steps := int(math.Floor(stored / storedShare / memoryStep)); steps > 0 {
		memory := plan.Request{Resources: plan.Resources{"memory": memoryStep}, Count: steps}
		snapshot.Demand.Floors = append(snapshot.Demand.Floors, plan.Floor{Source: "stored results", Requests: []plan.Request{memory}})
	}
	return snapshot
}

func (s *session) retire(ctx context.Context, handles []string, force bool) (map[string]string, error) {
	body, err := json.Marshal(map[string]any{"workers": handles, "force": force})
	if err != nil {
		return nil, err
	}
	var reply struct{ Refused map[string]string }
	if err := s.call(ctx, http.MethodPost, body, &reply); err != nil {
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

func (s *session) Evacuate(ctx context.Context, handles []string, _ time.Time) error {
	_, err := s.retire(ctx, handles, true)
	return err
}

// Report does nothing: Dask has no place for it.
func (*session) Report(context.Context, framework.Report) error { return nil }
