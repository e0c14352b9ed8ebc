// Package record is what a cluster stores about itself: its file, and the scale calls that stand.
package record

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/podscale/podscale/provider"
)

const (
	// Format is the version of the stored form. A reader refuses a higher one.
	Format = 1
	// maxBytes is the size of a ConfigMap. spareBytes of it are kept for later scale calls.
	maxBytes   = 1 << 20
	spareBytes = 16 << 10
)

// Record is the stored form.
type Record struct {
	Format int `json:"format"`
	// Generation counts the changes, so that a status can say which it reflects.
	Generation int `json:"generation"`
	// File is the cluster file as written.
	File    string         `json:"file"`
	Pins    map[string]Pin `json:"pins,omitempty"`
	Request []Bundle       `json:"request,omitempty"`
	// Files identifies the file mounts as they were packed.
	Files provider.Files `json:"files,omitzero"`
	// AutoscalerImage is set while an autoscaler is to run inside the cluster.
	AutoscalerImage string `json:"autoscalerImage,omitempty"`
	// ReplaceHead is the id of a head that the user has asked to replace.
	ReplaceHead string `json:"replaceHead,omitempty"`
	// Closing tells every autoscaler that the cluster is being taken down.
	Closing bool `json:"closing,omitempty"`
	// RunByRay marks a cluster that `ray up` made. Nothing else in its record counts.
	RunByRay bool `json:"runByRay,omitempty"`
}

// Pin bounds a node type in place of the file's min_workers and max_workers.
type Pin struct {
	Min   int  `json:"min"`
	Max   int  `json:"max"`
	Force bool `json:"force,omitempty"`
}

// Bundle is a number of equal sets of resources that the cluster must be able to hold.
type Bundle struct {
	Resources map[string]float64 `json:"resources"`
	Count     int                `json:"count"`
}

// New returns the first record of a cluster, encoded, or says that its file would not fit.
func New(file []byte, files provider.Files, autoscalerImage string) ([]byte, error) {
	return Record{Generation: 1, File: string(file), Files: files, AutoscalerImage: autoscalerImage}.encode(maxBytes - spareBytes)
}

func (r Record) encode(limit int) ([]byte, error) {
	r.Format = Format
	var data bytes.Buffer
	encoder := json.NewEncoder(&data)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(r); err != nil {
		return nil, provider.Errorf(provider.ErrInvalid, "encoding the cluster's record: %w", err)
	}
	if data.Len() > limit {
		return nil, provider.Errorf(provider.ErrInvalid, "the cluster's record would take %d KiB, past the limit of %d KiB; make the file shorter", data.Len()>>10, limit>>10)
	}
	return data.Bytes(), nil
}

// Decode reads a stored record.
func Decode(data []byte) (Record, error) {
	var r Record
	err := json.Unmarshal(data, &r)
	if r.Format > Format {
		return r, provider.Errorf(provider.ErrInvalid, "the cluster's record has format %d, and this podscale reads up to %d; use a newer podscale", r.Format, Format)
	}
	if err != nil || r.Format < 1 {
		return r, provider.Errorf(provider.ErrInvalid, "the cluster's record is damaged; `podscale down` still works")
	}
	if r.RunByRay {
		return r, provider.Errorf(provider.ErrConflict, "this cluster is run by Ray's own autoscaler; use Ray's commands on it, or take it down first")
	}
	return r, nil
}

// Read returns a cluster's record.
func Read(ctx context.Context, store provider.Store) (Record, error) {
	stored, err := store.ReadRecord(ctx)
	if err != nil {
		return Record{}, err
	}
	return Decode(stored.Data)
}

// Update changes the record, again from the start if someone else got there first. It writes only if something differs.
func Update(ctx context.Context, store provider.Store, change func(*Record) error) (Record, error) {
	for {
		stored, err := store.ReadRecord(ctx)
		if err != nil {
			return Record{}, err
		}
		r, err := Decode(stored.Data)
		if err == nil {
			err = change(&r)
		}
		if err != nil {
			return r, err
		}
		if same, _ := r.encode(maxBytes); bytes.Equal(same, stored.Data) {
			return r, nil
		}
		r.Generation++
		if stored.Data, err = r.encode(maxBytes); err != nil {
			return r, err
		}
		if _, err = store.SwapRecord(ctx, stored); !errors.Is(err, provider.ErrConflict) {
			return r, err
		}
		time.Sleep(rand.N(50 * time.Millisecond))
	}
}
