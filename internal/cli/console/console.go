// Package console is the only writer of a command's standard output and standard error.
//
// The log never waits for its reader, and drops lines if too many pile up. Results are never dropped: writing one waits
// for the reader, until the command is told to end. The first result that cannot be written is remembered, so that no
// caller has to check. While both streams are being read, everything appears in the order in which it was written.
package console

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"sync/atomic"
	"time"
)

const (
	// moment is how long a reader may hold up something other than its own stream, such as an exit after a signal.
	moment = time.Second
	// lastLogStall is how long a command that has finished waits for a reader that takes nothing of its log.
	lastLogStall = 5 * time.Second
)

var errNotRead = errors.New("nothing is reading it")

// Options describes a command's streams.
type Options struct {
	Stdout, Stderr io.Writer
	// Ending is closed when the command has been told to end, by a signal or its timeout.
	Ending <-chan struct{}
	// DescribeGap returns the log line that says how many lines were dropped.
	DescribeGap func(lines int) []byte
	// Failed is called when a result cannot be written.
	Failed func()
}

// Console holds the streams of one command.
type Console struct {
	// Log takes lines for standard error, and never waits or fails.
	Log io.Writer
	// Stdout takes results. Stderr takes those that belong on standard error, such as a remote command's.
	Stdout, Stderr io.Writer

	options             Options
	log, stdout, stderr *queue
	err                 atomic.Pointer[error]
	hurried             atomic.Bool
}

// New returns a console, which the caller must flush before the process exits.
func New(options Options) *Console {
	c := &Console{options: options}
	c.log = &queue{out: options.Stderr, describeGap: options.DescribeGap}
	c.stdout = &queue{out: options.Stdout, failed: c.fail}
	c.stderr = &queue{out: options.Stderr, failed: c.fail}
	c.Log, c.Stdout, c.Stderr = c.log, results{c, c.stdout}, results{c, c.stderr}
	return c
}

// Hurry makes each later result wait only a moment for its reader, and then stay in memory until it is read. It is for
// a command that prints little, and has work to go on with.
func (c *Console) Hurry() { c.hurried.Store(true) }

// FlushResults waits for the results' readers, and returns the first error that any result has met.
func (c *Console) FlushResults() error {
	c.deliver(c.stdout)
	c.deliver(c.stderr)
	return c.firstError()
}

// FlushLog waits for the log's reader, for as long as that makes progress and the command is not told to end.
func (c *Console) FlushLog() {
	if !c.log.await(c.options.Ending, lastLogStall) {
		awaitBriefly(c.log)
	}
}

func (c *Console) deliver(q *queue) {
	if !q.await(c.options.Ending, 0) && !awaitBriefly(q) {
		c.fail(errNotRead)
	}
}

func awaitBriefly(q *queue) bool {
	ctx, cancel := context.WithTimeout(context.Background(), moment)
	defer cancel()
	return q.await(ctx.Done(), moment)
}

func (c *Console) fail(err error) {
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		err = cause.Err
	}
	if c.err.CompareAndSwap(nil, new(fmt.Errorf("cannot write the output: %w", err))) {
		c.options.Failed()
	}
}

func (c *Console) firstError() error {
	if err := c.err.Load(); err != nil {
		return *err
	}
	return nil
}

// results writes to one of a console's streams of results.
type results struct {
	console *Console
	queue   *queue
}

func (r results) Write(data []byte) (int, error) {
	c := r.console
	if err := c.firstError(); err != nil {
		return 0, err
	}
	awaitBriefly(c.log) // This keeps a result behind the lines that were logged before it.
	_, _ = r.queue.Write(data)
	if c.hurried.Load() {
		awaitBriefly(r.queue)
	} else {
		c.deliver(r.queue)
	}
	if err := c.firstError(); err != nil {
		return 0, err
	}
	return len(data), nil
}
