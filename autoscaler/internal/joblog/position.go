// Package joblog reads a driver's output from any position, live or from the end of it that is stored. The two fit
// together with no gap or repeat, because both are addressed by the times that the back end gives each line.
package joblog

import (
	"cmp"
	"time"
)

// Position is the place in an attempt's output up to which someone has read. The zero value is the beginning.
type Position struct {
	// At is the time of the last line, and AtBytes counts what has been read of the lines with exactly that time.
	At      time.Time `json:"at"`
	AtBytes int       `json:"atBytes"`
	// SecondBytes counts what has been read of the lines in the same second as At.
	SecondBytes int `json:"secondBytes"`
	// first is the time of the first line that this process has read.
	first time.Time
}

// advance moves the position past some bytes of a line, whose time is not before the position's.
func (p *Position) advance(at time.Time, size int) {
	if p.first.IsZero() {
		p.first = at
	}
	if at.Unix() != p.At.Unix() {
		p.SecondBytes = 0
	}
	if !at.Equal(p.At) {
		p.AtBytes = 0
	}
	p.At = at
	p.AtBytes += size
	p.SecondBytes += size
}

// mark is a coarser form of a position, which is cheap enough to store for each second of a log.
type mark struct {
	Second int64 `json:"s"`
	Bytes  int   `json:"b,omitempty"`
}

func (p Position) mark() mark { return mark{Second: p.At.Unix(), Bytes: p.SecondBytes} }

func (m mark) isBefore(other mark) bool {
	return cmp.Or(cmp.Compare(m.Second, other.Second), cmp.Compare(m.Bytes, other.Bytes)) < 0
}
