// Package record encodes and updates a cluster's record. The record is the stored desired state of a cluster: its
// cluster file, and the scale calls that are still in effect.
package record

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"math/big"
	"time"

	"github.com/podscale/podscale/internal/carry"
	"github.com/podscale/podscale/internal/pause"
	"github.com/podscale/podscale/provider"
)

const (
	// Format is the version of the stored format. A reader refuses a record with a higher one.
	Format = 1
	// maxBytes is the size limit of a ConfigMap.
	maxBytes = 1 << 20
	// reservedBytes is the space that a new record must leave for later scale calls.
	reservedBytes = 16 << 10
	// maxRetryDelay bounds the random pause before an update is retried after a conflict.
	maxRetryDelay = 50 * time.Millisecond
)

// StoredPrograms is the [Record.AutoscalerImage] of an autoscaler that needs no image. The first release's `up` would
// remove that autoscaler if the field were empty. With the leading space, it cannot start a pod, so the old one stays.
const StoredPrograms = " stored programs"

// Record is a cluster's desired state. It is stored as JSON.
type Record struct {
	Format int `json:"format"`
	// Generation increases with each change, so that a status can say which version of the record it reflects.
	Generation int `json:"generation"`
	// File is the cluster file, exactly as the user wrote it.
	File string `json:"file"`
	// Pins holds the bounds that scale calls have set, by node type.
	Pins map[string]Pin `json:"pins,omitempty"`
	// Request holds the resources that the last request call asked for.
	Request []Bundle `json:"request,omitempty"`
	// Files identifies the archive of the file mounts.
	Files provider.Files `json:"files,omitzero"`
	// AutoscalerImage is set if an autoscaler should run inside the cluster, unless from a source. It may be
	// [StoredPrograms].
	AutoscalerImage string `json:"autoscalerImage,omitempty"`
	// ReplaceHead is the id of a head that the user has asked to replace.
	ReplaceHead string `json:"replaceHead,omitempty"`
	// Closing tells every autoscaler that the cluster is being taken down.
	Closing bool `json:"closing,omitempty"`
	// RunByRay marks a cluster that `ray up` created. The other fields of such a record have no meaning.
	RunByRay bool `json:"runByRay,omitempty"`

	// These are those of [provider.Record], which keeps them beside the JSON.
	Incarnation string    `json:"-"`
	LastChange  string    `json:"-"`
	Notes       Notes     `json:"-"`
	Created     time.Time `json:"-"`
	ReadAt      time.Time `json:"-"`
}

// ErrTakenDown says that the cluster is gone, or is being taken down.
var ErrTakenDown = provider.Errorf(provider.ErrNotFound, "the cluster was taken down")

// IsOfFirstRelease reports whether the first release has made the cluster, and no later one has run `up` on it.
func (r Record) IsOfFirstRelease() bool { return r.LastChange == "" && r.Notes.Owner == nil }

// Fenced returns a context whose calls are for this record's cluster only, and not for a later one of the same name.
func (r Record) Fenced(ctx context.Context) context.Context {
	fence, _ := provider.FenceOf(ctx)
	fence.Incarnation = r.Incarnation
	return provider.WithFence(ctx, fence)
}

// Close marks the cluster as being taken down. That stops every autoscaler, and every `up` that has begun.
func (r *Record) Close() {
	r.Closing = true
	r.LastChange = rand.Text()
}

// EndWithJob closes a job's own cluster, so that any autoscaler removes it.
func (r *Record) EndWithJob() {
	r.Close()
	message := "its job " + r.Notes.Owner.Name + " has ended"
	r.Notes.Ending = &Ending{Code: EndedWithJob, Message: message, At: r.ReadAt.UTC().Truncate(time.Second)}
}

// Pin overrides a node type's min_workers and max_workers from the cluster file.
type Pin struct {
	Min int `json:"min"`
	Max int `json:"max"`
	// Force says that workers above Max are removed even if they are busy.
	Force bool `json:"force,omitempty"`
}

// Bundle is a number of equal sets of resources that the cluster must be able to hold.
type Bundle struct {
	Resources map[string]float64 `json:"resources"`
	Count     int                `json:"count"`
}

// New returns the encoded first record of a cluster. It fails if the cluster file is too large to store.
func New(file []byte, files provider.Files, autoscalerImage string) ([]byte, error) {
	r := Record{Generation: 1, File: string(file), Files: files, AutoscalerImage: autoscalerImage}
	return r.encode(maxBytes - reservedBytes)
}

func (r Record) encode(limit int) ([]byte, error) {
	r.Format = Format
	var data bytes.Buffer
	encoder := json.NewEncoder(&data)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(r); err != nil {
		return nil, provider.Errorf(provider.ErrInvalid, "encoding the cluster's record: %w", err)
	}
	return data.Bytes(), checkSize(data.Bytes(), limit)
}

func checkSize(data []byte, limit int) error {
	if len(data) > limit {
		return provider.Errorf(provider.ErrInvalid,
			"the cluster's record would take %d KiB, past the limit of %d KiB; make the file shorter",
			len(data)>>10, limit>>10)
	}
	return nil
}

// Decode parses a stored record. It fails with [provider.ErrInvalid] if the record is damaged or has a later format,
// and with [provider.ErrConflict] if Ray's own autoscaler runs the cluster.
func Decode(data []byte) (Record, error) {
	var r Record
	err := json.Unmarshal(data, &r)
	// The format is checked first, because a later format may well fail to parse.
	if r.Format > Format {
		return r, provider.Errorf(provider.ErrInvalid,
			"the cluster's record has format %d, and this podscale reads up to %d; use a newer podscale",
			r.Format, Format)
	}
	if err != nil || r.Format < 1 {
		return r, provider.Errorf(provider.ErrInvalid, "the cluster's record is damaged; `podscale down` still works")
	}
	if r.RunByRay {
		return r, provider.Errorf(provider.ErrConflict,
			"this cluster is run by Ray's own autoscaler; use Ray's commands on it, or take it down first")
	}
	return r, nil
}

// Read returns a cluster's record. If that cannot be decoded, it still has its Incarnation.
func Read(ctx context.Context, store provider.Store) (Record, error) {
	stored, err := store.ReadRecord(ctx)
	if err != nil {
		return Record{}, err
	}
	return FromStored(stored)
}

// FromStored is [Decode], and also fills in what the provider keeps beside the JSON.
func FromStored(stored provider.Record) (Record, error) {
	r, err := Decode(stored.Data)
	r.Incarnation = stored.Incarnation
	r.LastChange = stored.LastChange
	r.Notes = decodeNotes(stored.Notes)
	r.Created = stored.Created
	r.ReadAt = stored.ReadAt
	return r, err
}

// Update applies change to the record, and stores the result by compare-and-swap, with the next generation and with
// any fields that this podscale does not know. After a conflict it reads the record and calls change again.
// It writes nothing if change leaves the record as it was; change can raise the generation to prevent that.
// A change of the notes alone keeps the generation.
func Update(ctx context.Context, store provider.Store, change func(*Record) error) (Record, error) {
	for {
		r, again, err := tryUpdate(ctx, store, change)
		if !again {
			return r, err
		}
		ctx = r.Fenced(ctx) // The conflict may have come from a later cluster of the same name.
		// This spreads callers that come at once. The simulation can seed crypto/rand, and not math/rand.
		delay, _ := rand.Int(rand.Reader, big.NewInt(int64(maxRetryDelay)))
		if !pause.For(ctx, time.Duration(delay.Int64())) {
			return r, ctx.Err()
		}
	}
}

func tryUpdate(ctx context.Context, store provider.Store, change func(*Record) error) (_ Record, again bool, _ error) {
	stored, err := store.ReadRecord(ctx)
	if err != nil {
		return Record{}, false, err
	}
	r, err := FromStored(stored)
	if err != nil {
		return r, false, err
	}
	before, _ := r.encode(maxBytes)
	notesBefore := r.Notes.Encode()
	next := r.Generation + 1
	if err := change(&r); err != nil {
		return r, false, err
	}
	after, _ := r.encode(maxBytes)
	notesAfter := r.Notes.Encode()
	if bytes.Equal(after, before) {
		r.LastChange = stored.LastChange
	} else {
		r.Generation = next
		after, err = r.encode(maxBytes)
		stored.Data = carry.Unknown(stored.Data, before, after)
		stored.LastChange = r.LastChange
	}
	if err := cmp.Or(err, checkSize(stored.Data, maxBytes)); err != nil {
		return r, false, err
	}
	if !bytes.Equal(notesAfter, notesBefore) {
		stored.Notes = carry.Unknown(stored.Notes, notesBefore, notesAfter)
	} else if r.Generation != next {
		return r, false, nil
	}
	_, err = store.SwapRecord(ctx, stored)
	return r, errors.Is(err, provider.ErrConflict), err
}
