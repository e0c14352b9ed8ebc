package providertest

import (
	"context"
	"crypto/rand"
	"maps"
	"slices"
	"time"

	"github.com/podscale/podscale/provider"
)

// memoryStore is the state that exists between a cluster's bootstrap and its teardown.
type memoryStore struct {
	created  time.Time
	record   provider.Record
	status   []byte
	leader   string
	evidence []byte
}

func (c *memoryCluster) Bootstrap(
	_ context.Context, spec provider.Spec, options provider.BootstrapOptions,
) ([]provider.Change, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change := provider.Change{Kind: "Record", Name: c.name, Action: provider.Unchanged}
	if c.store == nil {
		change.Action = provider.Created
		if !options.DryRun {
			record := provider.Record{Data: spec.Record, Version: rand.Text()}
			c.store = &memoryStore{created: time.Now().UTC(), record: record}
		}
	}
	return []provider.Change{change}, nil
}

func (c *memoryCluster) Teardown(context.Context, provider.TeardownOptions) ([]provider.Change, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	var changes []provider.Change
	for id := range c.nodes {
		c.remove(id)
		changes = append(changes, provider.Change{Kind: "Node", Name: id, Action: provider.Deleted})
	}
	if c.store != nil {
		c.store = nil
		changes = append(changes, provider.Change{Kind: "Record", Name: c.name, Action: provider.Deleted})
		c.broadcast()
	}
	return changes, nil
}

func (c *memoryCluster) notUp() error {
	return provider.Errorf(provider.ErrNotFound, "there is no cluster %s", c.name)
}

// withStore calls use with the mutex held. It fails with [provider.ErrNotFound] if the cluster is not up.
func (c *memoryCluster) withStore(use func(*memoryStore)) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.store == nil {
		return c.notUp()
	}
	use(c.store)
	return nil
}

func (c *memoryCluster) ReadRecord(context.Context) (record provider.Record, err error) {
	err = c.withStore(func(s *memoryStore) { record = s.record })
	return record, err
}

func (c *memoryCluster) SwapRecord(_ context.Context, record provider.Record) (provider.Record, error) {
	swapped := false
	err := c.withStore(func(s *memoryStore) {
		swapped = s.record.Version == record.Version
		if swapped {
			record.Version = rand.Text()
			s.record = record
			c.broadcast()
		}
	})
	if err == nil && !swapped {
		err = provider.Errorf(provider.ErrConflict, "the record of cluster %s has changed", c.name)
	}
	return record, err
}

func (c *memoryCluster) WatchRecord(ctx context.Context, notify func(provider.Record)) error {
	var last provider.Record
	for {
		gone := false
		err := c.await(ctx, func() bool {
			if c.store == nil {
				gone = true
				return true
			}
			if c.store.record.Version == last.Version {
				return false
			}
			last = c.store.record
			return true
		})
		if gone {
			return c.notUp()
		}
		if err != nil {
			return err
		}
		notify(last)
	}
}

func (c *memoryCluster) ReadStatus(context.Context) (status []byte, _ error) {
	_ = c.withStore(func(s *memoryStore) { status = s.status })
	return status, nil
}

func (c *memoryCluster) WriteStatus(_ context.Context, status []byte) error {
	return c.withStore(func(s *memoryStore) { s.status = status })
}

func (c *memoryCluster) Lead(ctx context.Context, holder string, work func(context.Context)) error {
	var held *memoryStore
	err := c.await(ctx, func() bool {
		if c.store != nil && c.store.leader == "" {
			held = c.store
			held.leader = holder
		}
		return c.store == nil || held != nil
	})
	if err != nil {
		return err
	}
	if held == nil {
		return c.notUp()
	}
	work(ctx)
	c.mu.Lock()
	defer c.mu.Unlock()
	held.leader = ""
	c.broadcast()
	return nil
}

func (c *memoryCluster) Leader(context.Context) (leader string, _ error) {
	_ = c.withStore(func(s *memoryStore) { leader = s.leader })
	return leader, nil
}

func (c *memoryCluster) Clusters(ctx context.Context) ([]provider.ClusterInfo, error) {
	clusters, err := c.Survey(ctx, provider.SurveyOptions{})
	var infos []provider.ClusterInfo
	for _, cluster := range clusters {
		infos = append(infos, cluster.ClusterInfo)
	}
	return infos, err
}

// Survey ignores its options, since this provider has no namespaces.
func (c *memoryCluster) Survey(context.Context, provider.SurveyOptions) ([]provider.SurveyedCluster, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	var clusters []provider.SurveyedCluster
	for _, name := range slices.Sorted(maps.Keys(c.clusters)) {
		if other := c.clusters[name]; other.store != nil {
			info := provider.ClusterInfo{
				Name:    name,
				Created: other.store.created,
				Nodes:   len(other.nodes),
				Leader:  other.store.leader,
			}
			clusters = append(clusters, provider.SurveyedCluster{ClusterInfo: info, Status: other.store.status})
		}
	}
	return clusters, nil
}
