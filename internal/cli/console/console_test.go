package console

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"
)

// reader stands for whatever reads a stream. It takes delay for each write, and nothing until it is opened.
type reader struct {
	strings.Builder
	open  chan struct{}
	delay time.Duration
}

func (r *reader) Write(data []byte) (int, error) {
	<-r.open
	<-time.After(r.delay)
	return r.Builder.Write(data)
}

func absentReader() *reader { return &reader{open: make(chan struct{})} }

func slowReader() *reader {
	r := &reader{open: make(chan struct{}), delay: time.Millisecond}
	close(r.open)
	return r
}

func newConsole(stdout, stderr io.Writer, ending <-chan struct{}) *Console {
	return New(Options{
		Stdout:      stdout,
		Stderr:      stderr,
		Ending:      ending,
		DescribeGap: func(lines int) []byte { return fmt.Appendf(nil, "dropped %d\n", lines) },
		Failed:      func() {},
	})
}

func TestASlowReaderGetsBothStreamsWholeAndInOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		both := slowReader()
		c := newConsole(both, both, nil)
		var want strings.Builder
		for i := range 10_000 {
			out := c.Log
			if i < 100 && i%7 == 0 {
				out = c.Stdout
			}
			fmt.Fprintln(io.MultiWriter(out, &want), i)
		}
		c.FlushLog()
		if both.String() != want.String() {
			t.Errorf("got %d bytes, want %d: %.100q", both.Len(), want.Len(), both)
		}
	})
}

func TestALogThatIsNotReadKeepsItsEndAndCountsTheRest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stdout, stderr := slowReader(), absentReader()
		c := newConsole(stdout, stderr, nil)
		fmt.Fprintln(c.Log, "first")
		synctest.Wait()
		const kept = maxQueued / 1024
		var want strings.Builder
		want.WriteString("first\ndropped 500\n")
		for i := range kept + 500 {
			fmt.Fprintf(c.Log, "%01023d\n", i)
			if i >= 500 {
				fmt.Fprintf(&want, "%01023d\n", i)
			}
		}
		fmt.Fprint(c.Stdout, "result")
		c.FlushLog()
		if err := c.FlushResults(); err != nil || stdout.String() != "result" {
			t.Errorf("got %q and %v", stdout, err)
		}
		close(stderr.open)
		synctest.Wait()
		<-time.After(time.Minute)
		c.FlushLog()
		if stderr.String() != want.String() {
			t.Errorf("got %d bytes, want %d: %.40q", stderr.Len(), want.Len(), stderr)
		}
	})
}

func TestAResultWaitsForItsReaderUntilTheCommandIsToldToEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stdout, ending := absentReader(), make(chan struct{})
		defer close(stdout.open)
		c := newConsole(stdout, io.Discard, ending)
		written := make(chan error, 1)
		go func() {
			_, err := fmt.Fprint(c.Stdout, "result")
			written <- err
		}()
		select {
		case err := <-written:
			t.Fatalf("it did not wait: %v", err)
		case <-time.After(time.Hour):
		}
		close(ending)
		if err := <-written; !errors.Is(err, errNotRead) {
			t.Errorf("got %v", err)
		}
	})
}

type fullOnce struct{ failed bool }

func (f *fullOnce) Write(data []byte) (int, error) {
	if f.failed {
		return len(data), nil
	}
	f.failed = true
	return 0, syscall.ENOSPC
}

func TestTheFirstErrorIsRemembered(t *testing.T) {
	c := newConsole(&fullOnce{}, io.Discard, nil)
	fmt.Fprint(c.Stdout, "lost")
	fmt.Fprint(c.Stdout, "the rest")
	if err := c.FlushResults(); !errors.Is(err, syscall.ENOSPC) {
		t.Errorf("got %v", err)
	}
}
