package evidence

import (
	"context"
	"sync"

	"github.com/podscale/podscale/internal/carry"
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
	entries, _, err := a.read(ctx)
	return entries, err
}

// read also returns the stored document.
func (a *Archive) read(ctx context.Context) ([]Entry, []byte, error) {
	unsaved := a.addUnsaved(nil)
	if a.keeper == nil {
		return unsaved, nil, errUnsupported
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
	return merge(entries, unsaved), data, err
}

// save stores some entries, and those that earlier calls could not.
func (a *Archive) save(ctx context.Context, added []Entry) error {
	a.addUnsaved(added)
	entries, stored, err := a.read(ctx)
	if err == nil {
		data := carry.Unknown(stored, encode(decode(stored)), encode(entries))
		if len(data) > provider.MaxEvidence { // The logs matter more than fields that this podscale does not know.
			data = encode(entries)
		}
		err = a.keeper.WriteEvidence(ctx, data)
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
