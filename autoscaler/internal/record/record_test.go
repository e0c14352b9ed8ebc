package record

import (
	"context"
	"errors"
	"math"
	"reflect"
	"strings"
	"testing"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/providertest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err, kind error, text string) {
	t.Helper()
	if !errors.Is(err, kind) || !strings.Contains(err.Error(), text) {
		t.Errorf("got the error %v, want one of kind %q that contains %q", err, kind, text)
	}
}

// countingStore counts the attempts to write the record. If swapErr is set, each attempt fails with it.
type countingStore struct {
	provider.Store
	swaps   int
	swapErr error
}

func (s *countingStore) SwapRecord(ctx context.Context, r provider.Record) (provider.Record, error) {
	s.swaps++
	if s.swapErr != nil {
		return provider.Record{}, s.swapErr
	}
	return s.Store.SwapRecord(ctx, r)
}

func openProvider(t *testing.T) provider.Provider {
	t.Helper()
	p, err := new(providertest.Memory).Open(t.Context(), provider.Config{Cluster: "test"})
	must(t, err)
	return p
}

// storeHolding returns the store of a cluster that is up, and whose record is data.
func storeHolding(t *testing.T, data []byte) *countingStore {
	t.Helper()
	p := openProvider(t)
	_, err := p.Bootstrap(t.Context(), provider.Spec{Record: data}, provider.BootstrapOptions{})
	must(t, err)
	return &countingStore{Store: p}
}

// newStore returns the store of a cluster that has just been created from a cluster file.
func newStore(t *testing.T, file string) *countingStore {
	t.Helper()
	data, err := New([]byte(file), provider.Files{}, "")
	must(t, err)
	return storeHolding(t, data)
}

// pin returns a change that fixes a node type at a size.
func pin(nodeType string, size int) func(*Record) error {
	return func(r *Record) error {
		if r.Pins == nil {
			r.Pins = map[string]Pin{}
		}
		r.Pins[nodeType] = Pin{Min: size, Max: size}
		return nil
	}
}

func wantStored(t *testing.T, store provider.Store, want Record) {
	t.Helper()
	got, err := Read(t.Context(), store)
	must(t, err)
	if !reflect.DeepEqual(got, want) {
		t.Errorf("the stored record is %+v, want %+v", got, want)
	}
}

func TestANewRecordLeavesOutUnsetFieldsAndDoesNotEscapeHTML(t *testing.T) {
	data, err := New([]byte("run: a && b > c\n"), provider.Files{}, "")
	must(t, err)
	if want := `{"format":1,"generation":1,"file":"run: a && b > c\n"}` + "\n"; string(data) != want {
		t.Errorf("got %s, want %s", data, want)
	}
}

func TestANewRecordHoldsTheFilesAndTheImage(t *testing.T) {
	files := provider.Files{Digest: "abc", Size: 3}
	data, err := New([]byte("é"), files, "image:1")
	must(t, err)
	want := Record{Format: Format, Generation: 1, File: "é", Files: files, AutoscalerImage: "image:1"}
	wantStored(t, storeHolding(t, data), want)
}

func TestEveryFieldKeepsItsStoredForm(t *testing.T) {
	const stored = `{"format":1,"generation":7,"file":"a: b\n",` +
		`"pins":{"cpu":{"min":0,"max":2},"gpu":{"min":1,"max":1,"force":true}},` +
		`"request":[{"resources":{"CPU":0.5},"count":3}],` +
		`"files":{"digest":"abc","size":3},` +
		`"autoscalerImage":"image:1","replaceHead":"head-1","closing":true}` + "\n"
	want := Record{
		Format:          1,
		Generation:      7,
		File:            "a: b\n",
		Pins:            map[string]Pin{"cpu": {Max: 2}, "gpu": {Min: 1, Max: 1, Force: true}},
		Request:         []Bundle{{Resources: map[string]float64{"CPU": 0.5}, Count: 3}},
		Files:           provider.Files{Digest: "abc", Size: 3},
		AutoscalerImage: "image:1",
		ReplaceHead:     "head-1",
		Closing:         true,
	}
	wantStored(t, storeHolding(t, []byte(stored)), want)
	data, err := want.encode(maxBytes)
	must(t, err)
	if string(data) != stored {
		t.Errorf("got %s, want %s", data, stored)
	}
}

func TestARecordThatCannotBeUsedIsRefusedAndNeverOverwritten(t *testing.T) {
	for name, c := range map[string]struct {
		data string
		kind error
		text string
	}{
		"a later format":   {`{"format":2}`, provider.ErrInvalid, "has format 2, and this podscale reads up to 1"},
		"a later schema":   {`{"file":{},"format":2}`, provider.ErrInvalid, "use a newer podscale"},
		"no data":          {``, provider.ErrInvalid, "is damaged"},
		"truncated JSON":   {`{"format":1,"fi`, provider.ErrInvalid, "is damaged"},
		"no format":        {`{"generation":1}`, provider.ErrInvalid, "is damaged"},
		"a mistyped field": {`{"format":1,"pins":[]}`, provider.ErrInvalid, "is damaged"},
		"made by ray up":   {`{"format":1,"runByRay":true}`, provider.ErrConflict, "Ray's own autoscaler"},
	} {
		t.Run(name, func(t *testing.T) {
			store := storeHolding(t, []byte(c.data))
			_, err := Read(t.Context(), store)
			wantError(t, err, c.kind, c.text)
			_, err = Update(t.Context(), store, pin("cpu", 1))
			wantError(t, err, c.kind, c.text)
			if store.swaps != 0 {
				t.Errorf("got %d writes, want none", store.swaps)
			}
		})
	}
}

func TestAClusterThatIsNotUpHasNoRecord(t *testing.T) {
	p := openProvider(t)
	_, err := Read(t.Context(), p)
	wantError(t, err, provider.ErrNotFound, "there is no cluster")
	_, err = Update(t.Context(), p, pin("cpu", 1))
	wantError(t, err, provider.ErrNotFound, "there is no cluster")
}

func TestTheLargestFileLeavesRoomForScaleCalls(t *testing.T) {
	empty, err := New(nil, provider.Files{}, "")
	must(t, err)
	largest := strings.Repeat("x", maxBytes-reservedBytes-len(empty))
	_, err = New([]byte(largest+"x"), provider.Files{}, "")
	wantError(t, err, provider.ErrInvalid, "past the limit of 1008 KiB")

	store := newStore(t, largest)
	_, err = Update(t.Context(), store, pin("cpu", 1))
	must(t, err)
	_, err = Update(t.Context(), store, pin(strings.Repeat("x", reservedBytes), 1))
	wantError(t, err, provider.ErrInvalid, "past the limit of 1024 KiB")
	if store.swaps != 1 {
		t.Errorf("got %d writes, want only that of the change which fits", store.swaps)
	}
}

func TestUpdateStoresTheChangeAsTheNextGeneration(t *testing.T) {
	store := newStore(t, "file")
	got, err := Update(t.Context(), store, pin("cpu", 2))
	must(t, err)
	want := Record{Format: Format, Generation: 2, File: "file", Pins: map[string]Pin{"cpu": {Min: 2, Max: 2}}}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("Update returned %+v, want %+v", got, want)
	}
	wantStored(t, store, want)
}

func TestUpdateWritesNothingWhenNothingChanged(t *testing.T) {
	store := newStore(t, "file")
	for range 2 {
		got, err := Update(t.Context(), store, pin("cpu", 2))
		must(t, err)
		if got.Generation != 2 || store.swaps != 1 {
			t.Errorf("got generation %d after %d writes, want 2 after 1", got.Generation, store.swaps)
		}
	}
}

func TestUpdateStartsAgainAfterAConflictAndKeepsBothChanges(t *testing.T) {
	store := newStore(t, "file")
	calls := 0
	_, err := Update(t.Context(), store, func(r *Record) error {
		calls++
		if calls == 1 { // Another writer gets in between this read and its write.
			_, err := Update(t.Context(), store.Store, pin("gpu", 1))
			must(t, err)
		}
		return pin("cpu", 2)(r)
	})
	must(t, err)
	if calls != 2 || store.swaps != 2 {
		t.Errorf("got %d calls and %d attempts to write, want 2 of each", calls, store.swaps)
	}
	pins := map[string]Pin{"cpu": {Min: 2, Max: 2}, "gpu": {Min: 1, Max: 1}}
	wantStored(t, store, Record{Format: Format, Generation: 3, File: "file", Pins: pins})
}

func TestUpdateRetriesNoOtherErrorOfTheStore(t *testing.T) {
	store := newStore(t, "file")
	store.swapErr = provider.Errorf(provider.ErrDenied, "forbidden")
	_, err := Update(t.Context(), store, pin("cpu", 2))
	wantError(t, err, provider.ErrDenied, "forbidden")
	if store.swaps != 1 {
		t.Errorf("got %d attempts to write, want 1", store.swaps)
	}
}

func TestUpdateWritesNothingWhenTheChangeFails(t *testing.T) {
	store := newStore(t, "file")
	// A conflict that change itself reports must not be mistaken for a lost race, and retried.
	_, err := Update(t.Context(), store, func(r *Record) error {
		r.Closing = true
		return provider.Errorf(provider.ErrConflict, "refused")
	})
	wantError(t, err, provider.ErrConflict, "refused")
	wantStored(t, store, Record{Format: Format, Generation: 1, File: "file"})
}

func TestUpdateRefusesAnAmountThatJSONCannotHold(t *testing.T) {
	store := newStore(t, "file")
	_, err := Update(t.Context(), store, func(r *Record) error {
		r.Request = []Bundle{{Resources: map[string]float64{"CPU": math.NaN()}, Count: 1}}
		return nil
	})
	wantError(t, err, provider.ErrInvalid, "encoding the cluster's record")
	wantStored(t, store, Record{Format: Format, Generation: 1, File: "file"})
}
