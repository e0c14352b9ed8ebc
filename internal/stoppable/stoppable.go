// Package stoppable runs a command in a container so that a signal to this process stops it.
//
// Kubernetes cannot signal a command that exec has started, and the command outlives its connection. So the command
// is started through a shell that tells its process id, and a second exec sends the signal.
package stoppable

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"strconv"
	"syscall"
	"time"

	"github.com/podscale/podscale/provider"
)

const (
	// grace is how long a command has to end after a signal. Then it is killed, with its children.
	grace = 10 * time.Second
	// lastOutput is how long to wait for the output and the exit code of a command that has been stopped.
	lastOutput = 5 * time.Second
	// LongestStop is how long it can take to stop a command in a container that answers.
	LongestStop = grace + lastOutput
	// lateStart is how long a signal waits for a command that has yet to start.
	lateStart = 2 * time.Second
	// lastChance is how long a second Ctrl-C waits for the first to reach the container.
	lastChance = time.Second
	// stopAttempts allows for a plugin that got the same SIGTERM, as part of the process group, and has to start again.
	stopAttempts = 3
	// signalBase plus a signal's number is the exit code that a shell gives for a command that the signal ended.
	signalBase = 128
)

// ErrLeftRunning says that a command could not be stopped.
var ErrLeftRunning = errors.New("the command may still be running")

//go:embed stop.sh
var stopScript string

type result struct {
	code int
	err  error
}

// call is a command that has been launched.
type call struct {
	*launch
	signals <-chan os.Signal
	ended   chan result
}

// Run is [provider.Access.Exec], and passes the first of signals, SIGINT or SIGTERM, to the command and its children.
// It then waits for them to end, unless a SIGINT follows. The exit code is the one that a shell would give, also beside
// [ErrLeftRunning]. Cancelling ctx leaves the command running.
func Run(
	ctx context.Context, access provider.Access, request provider.ExecRequest, signals <-chan os.Signal,
) (int, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	c := call{launch: newLaunch(access, request), signals: signals, ended: make(chan result, 1)}
	go func() {
		code, err := c.run(ctx)
		c.ended <- result{code, err}
	}()
	select {
	case r := <-c.ended:
		return r.code, r.err
	case received := <-signals:
		signal, _ := received.(syscall.Signal)
		return c.stop(ctx, signal)
	}
}

// stop has the signal sent, and waits for the command to end.
func (c call) stop(ctx context.Context, signal syscall.Signal) (int, error) {
	code := signalBase + int(signal)
	delivered := make(chan struct{})
	stopped := make(chan error, 1)
	go func() { stopped <- c.send(ctx, signal, delivered) }()
	var outputTimeout <-chan time.Time
	for ended := c.ended; ended != nil || stopped != nil; {
		select {
		case <-c.direct: // Without a shell there is nothing to send a signal with.
			return 0, context.Canceled
		case r := <-ended:
			if !isClosed(c.started) {
				return r.code, r.err
			}
			// A command may handle the signal and choose its own code. One that had to be killed has chosen none.
			if r.err == nil && r.code != signalBase+int(syscall.SIGKILL) {
				code = r.code
			}
			ended = nil
		case err := <-stopped:
			if err != nil {
				return code, fmt.Errorf("%w: %v", ErrLeftRunning, err)
			}
			stopped, outputTimeout = nil, time.After(lastOutput)
		case <-outputTimeout:
			return code, nil
		case again := <-c.signals:
			if again == os.Interrupt { // SIGTERM often comes twice, since timeout(1) also sends it to the whole group.
				return signalBase + int(syscall.SIGINT), awaitDelivery(delivered)
			}
		}
	}
	return code, nil
}

func awaitDelivery(delivered <-chan struct{}) error {
	select {
	case <-delivered:
		return nil
	case <-time.After(lastChance):
		return ErrLeftRunning
	}
}

// send runs the script that stops the command, once that has started. It closes delivered when the script has sent
// the signal, and needs this process no longer.
func (c call) send(ctx context.Context, signal syscall.Signal, delivered chan struct{}) (err error) {
	select {
	case <-c.started:
	case <-time.After(lateStart):
		return errors.New("the node has not said whether it started")
	case <-ctx.Done():
		return ctx.Err()
	}
	name := "TERM"
	if signal == syscall.SIGINT {
		name = "INT"
	}
	seconds := strconv.Itoa(int(grace.Seconds()))
	request := provider.ExecRequest{
		Target:  c.request.Target,
		Command: []string{"sh", "-c", stopScript, "sh", name, c.process.id, c.process.host, seconds},
		Stdout:  &afterMarker{marker: "signalled", found: func(string) { close(delivered) }},
	}
	for range stopAttempts {
		var code int
		code, err = c.access.Exec(ctx, request)
		switch {
		case isClosed(delivered):
			return nil
		case err == nil:
			return fmt.Errorf("the script that stops it exited with code %d", code)
		}
	}
	return err
}
