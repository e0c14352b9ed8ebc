package joblog

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"io"
	"slices"
	"time"

	"github.com/podscale/podscale/provider"
)

const (
	// keptBytes is how much of a log's end is stored, if it fits once it is compressed. Half of it always does.
	keptBytes = 1 << 20
	// maxDecoded bounds a stored tail, whose index can be much longer than its text.
	maxDecoded = 64 << 20
)

// Tail is the end of an attempt's output. It is stored in gzip format, as a line of JSON followed by the text.
type Tail struct {
	// First is the time of the output's first line, and End is the position after its last.
	First time.Time `json:"first,omitzero"`
	End   Position  `json:"end,omitzero"`
	// Dropped counts the bytes before the text, and DroppedUpTo is where they end.
	Dropped     int64 `json:"dropped,omitempty"`
	DroppedUpTo mark  `json:"droppedUpTo,omitzero"`
	// Seconds divides the text.
	Seconds []second `json:"seconds,omitempty"`
	text    []byte
}

// second is a stretch of the text whose lines are from one second.
type second struct {
	mark
	Length int `json:"l"`
	// AfterGap says that some output before it was never read.
	AfterGap bool `json:"gap,omitempty"`
}

// TailOf returns a tail that holds some text.
func TailOf(text string) *Tail {
	t := &Tail{}
	t.add([]byte(text), Position{At: time.Unix(0, 0), SecondBytes: len(text)}, false)
	return t
}

// Text returns all that the tail has.
func (t *Tail) Text() string { return string(t.text) }

// add appends a piece that [Live.Copy] has emitted.
func (t *Tail) add(piece []byte, after Position, afterGap bool) {
	if last := len(t.Seconds) - 1; last >= 0 && t.Seconds[last].Second == after.At.Unix() && !afterGap {
		t.Seconds[last].Length += len(piece)
	} else {
		start := mark{Second: after.At.Unix(), Bytes: after.SecondBytes - len(piece)}
		t.Seconds = append(t.Seconds, second{mark: start, Length: len(piece), AfterGap: afterGap})
	}
	t.text = append(t.text, piece...)
	t.End = after
	if len(t.text) > 2*keptBytes {
		t.keep(keptBytes)
	}
}

// keep drops the beginning of the text, so that some bytes are left, and the rest of their first line if that is short.
func (t *Tail) keep(size int) {
	const longestLine = 4 << 10
	drop := len(t.text) - size
	if drop <= longestLine {
		return
	}
	if lineEnd := bytes.LastIndexByte(t.text[drop-longestLine:drop], '\n'); lineEnd >= 0 {
		drop += lineEnd + 1 - longestLine
	}
	t.Dropped += int64(drop)
	t.text = slices.Clone(t.text[drop:])
	seconds := slices.Clone(t.Seconds)
	for drop > 0 {
		cut := min(drop, seconds[0].Length)
		drop -= cut
		seconds[0].Bytes += cut
		seconds[0].Length -= cut
		t.DroppedUpTo = seconds[0].mark
		if seconds[0].Length == 0 {
			seconds = seconds[1:]
		}
	}
	t.Seconds = seconds
}

// Replay writes what the tail has after a position, and returns the position that follows. It calls gap wherever some
// output is missing.
func (t *Tail) Replay(from Position, out io.Writer, gap func()) (Position, error) {
	start := from.mark()
	if len(t.Seconds) == 0 || !start.isBefore(t.End.mark()) {
		return from, nil
	}
	if t.Dropped > 0 && start.isBefore(t.DroppedUpTo) {
		gap()
	}
	begin, end := 0, 0 // These bound the text that is yet to be written.
	for _, s := range t.Seconds {
		if s.AfterGap && start.isBefore(s.mark) {
			if _, err := out.Write(t.text[begin:end]); err != nil {
				return from, err
			}
			begin = end
			gap()
		}
		end += s.Length
		if s.Second < start.Second {
			begin = end
		} else if s.Second == start.Second && start.Bytes > s.Bytes {
			begin = min(end, end-s.Length+start.Bytes-s.Bytes)
		}
	}
	_, err := out.Write(t.text[begin:end])
	return t.End, err
}

// Encode returns the tail as it is stored.
func (t Tail) Encode() []byte {
	for size := keptBytes; ; size /= 2 {
		t.keep(size)
		var stored bytes.Buffer
		compressed := gzip.NewWriter(&stored)
		_ = json.NewEncoder(compressed).Encode(t) // Nothing can fail in memory.
		_, _ = compressed.Write(t.text)
		_ = compressed.Close()
		if stored.Len() <= provider.MaxJobLog {
			return stored.Bytes()
		}
	}
}

// Read returns the tail that is stored under a number. It is empty if there is none, or only a damaged one.
func Read(ctx context.Context, store provider.JobStore, job provider.JobRef, number int) (*Tail, error) {
	stored, err := store.ReadJobLog(ctx, job, number)
	return decode(stored), err
}

func decode(stored []byte) *Tail {
	compressed, err := gzip.NewReader(bytes.NewReader(stored))
	if err != nil {
		return &Tail{}
	}
	all, _ := io.ReadAll(io.LimitReader(compressed, maxDecoded))
	index, text, _ := bytes.Cut(all, []byte("\n"))
	t := &Tail{text: text}
	err = json.Unmarshal(index, t)
	left := len(text)
	for _, s := range t.Seconds {
		if s.Length < 0 || s.Length > left {
			return &Tail{}
		}
		left -= s.Length
	}
	if err != nil || left != 0 {
		return &Tail{}
	}
	return t
}
