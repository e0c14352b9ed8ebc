package console

import (
	"bytes"
	"io"
	"sync"
	"time"
)

// maxQueued is the number of bytes that may wait for a reader, in a queue that drops.
const maxQueued = 4 << 20

// queue writes to a stream in the background, so that its callers can choose how long to wait for the reader.
type queue struct {
	out io.Writer
	// describeGap, if set, lets the queue drop its oldest entries. It returns the text that stands in for them.
	describeGap func(lines int) []byte
	// failed, if set, is called with the error of each write that fails.
	failed func(error)

	mu           sync.Mutex
	entries      [][]byte
	size         int
	droppedLines int
	// added counts all entries so far, and finished those at the start that have been written or dropped.
	added, finished int
	// writingSince is when the write in progress began. It is zero while no goroutine writes.
	writingSince time.Time
	// progressed is closed after the next write. It is nil while nobody waits.
	progressed chan struct{}
}

// Write adds an entry, and never waits.
func (q *queue) Write(data []byte) (int, error) {
	if len(data) == 0 {
		return 0, nil
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	q.entries = append(q.entries, bytes.Clone(data))
	q.size += len(data)
	q.added++
	// The oldest entries go, because the last ones say why a command has ended.
	for q.describeGap != nil && q.size > maxQueued && len(q.entries) > 1 {
		q.droppedLines += bytes.Count(q.pop(), []byte("\n"))
	}
	if q.writingSince.IsZero() {
		q.writingSince = time.Now()
		go q.drain()
	}
	return len(data), nil
}

func (q *queue) pop() []byte {
	entry := q.entries[0]
	q.entries[0] = nil
	q.entries = q.entries[1:]
	q.size -= len(entry)
	return entry
}

func (q *queue) drain() {
	q.mu.Lock()
	defer q.mu.Unlock()
	for len(q.entries) > 0 {
		entry, dropped := q.pop(), q.droppedLines
		position := q.added - len(q.entries)
		q.droppedLines = 0
		q.writingSince = time.Now()
		q.mu.Unlock()
		if dropped > 0 {
			entry = append(q.describeGap(dropped), entry...)
		}
		if _, err := q.out.Write(entry); err != nil && q.failed != nil {
			q.failed(err)
		}
		q.mu.Lock()
		q.finished = position
		if q.progressed != nil {
			close(q.progressed)
			q.progressed = nil
		}
	}
	q.writingSince = time.Time{}
}

// await waits until all that has been added so far is written, and reports whether it is. It gives up when giveUp is
// closed, or when one write has taken longer than maxStall, unless that is 0.
func (q *queue) await(giveUp <-chan struct{}, maxStall time.Duration) bool {
	q.mu.Lock()
	for goal := q.added; q.finished < goal; q.mu.Lock() {
		if q.progressed == nil {
			q.progressed = make(chan struct{})
		}
		progressed := q.progressed
		var stalled <-chan time.Time
		if maxStall > 0 {
			stalled = time.After(maxStall - time.Since(q.writingSince))
		}
		q.mu.Unlock()
		select {
		case <-progressed:
		case <-stalled:
			return false
		case <-giveUp:
			return false
		}
	}
	q.mu.Unlock()
	return true
}
