package evidence

import (
	"context"
	"sync"

	"github.com/podscale/podscale/provider"
)

var errUnsupported = provider.Errorf(provider.ErrUnsupported, "this provider cannot keep the output of failed nodes")

// Archive reads and writes a cluster's stored evidence. Only the leader writes, one call at a time.
//
// It also remembers what this process could not store. So a call that leads can show why its nodes failed, even
// without the right to store that.
type Archive struct {
	// keeper is nil if the provider is none.
	keeper provider.EvidenceKeeper

	mu      sync.Mutex
	unsaved []Entry
}

// NewArchive returns the archive of the cluster that p is bound to.
func NewArchive(p provider.NodeProvider) *Archive {
	keeper, _ := p.(provider.EvidenceKeeper)
	return &Archive{keeper: keeper}
}

// Read returns the entries, oldest first. Together with an error, it returns those that this process remembers.
func (a *Archive) Read(ctx context.Context) ([]Entry, error) {
	unsaved := a.addUnsaved(nil)
	if a.keeper == nil {
		return unsaved, errUnsupported
	}
	data, err := a.keeper.ReadEvidence(ctx)
	entries := decode(data)
	for i := range entries {
		// Whoever may write the stored document must not gain control of a reader's terminal by it.
		e := &entries[i]
		for _, text := range []*string{&e.Type, &e.Code, &e.Message, &e.Container, &e.Cause, &e.Log, &e.NoLog} {
			*text = Plain(*text)
		}
	}
	return merge(entries, unsaved), err
}

// save stores some entries, and those that earlier calls could not.
func (a *Archive) save(ctx context.Context, added []Entry) error {
	a.addUnsaved(added)
	entries, err := a.Read(ctx)
	if err == nil {
		err = a.keeper.WriteEvidence(ctx, encode(entries))
	}
	if err == nil {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.unsaved = nil
	}
	return err
}

func (a *Archive) addUnsaved(added []Entry) []Entry {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.unsaved = merge(a.unsaved, added)
	return a.unsaved
}
