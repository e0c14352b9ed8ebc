package stoppable

import (
	"bytes"
	"context"
	"crypto/rand"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/podscale/podscale/provider"
)

// checkProgram ends the shell if the program cannot be run, so that the container runtime gets to say why.
const checkProgram = `case $1 in
-*) exit 127 ;;
*/*) [ -f "$1" ] && [ -x "$1" ] || exit 127 ;;
*) command -v "$1" >/dev/null || exit 127 ;;
esac
{ read -r podscale_host </proc/sys/kernel/hostname; } 2>/dev/null
`

// checkVariables ends a shell that has dropped variables with names such as a.b, as dash does. The command is then
// run directly, so that it gets them.
const checkVariables = `podscale_odd() { grep -Ec '^[[:alnum:]_]*[.-][[:alnum:]_.-]*='; }
podscale_given=$({ tr '\n\000' ' \n' </proc/$$/environ | podscale_odd; } 2>/dev/null)
[ "${podscale_given:-0}" = 0 ] || [ "$(env | podscale_odd)" -ge "$podscale_given" ] || exit 127
`

// process identifies a running command.
type process struct{ id, host string }

// launch runs one command. A shell first prints its process id, and then becomes the command. So the command has
// the parent, the streams and the exit code that it would have had, and nothing is written to the container's disk.
type launch struct {
	access  provider.Access
	request provider.ExecRequest

	// started is closed when process is known, and direct when the command is run without a shell instead.
	started, direct chan struct{}
	process         process
}

func newLaunch(access provider.Access, request provider.ExecRequest) *launch {
	return &launch{access: access, request: request, started: make(chan struct{}), direct: make(chan struct{})}
}

func (l *launch) run(ctx context.Context) (int, error) {
	sizes := &sizeRelay{from: l.request.Resize}
	code, err := l.runInShell(ctx, sizes)
	if isClosed(l.started) || !l.neverRan(ctx, code, err) {
		return code, err
	}
	close(l.direct)
	request := l.request
	var stop func()
	request.Resize, stop = sizes.start(ctx)
	defer stop()
	return l.access.Exec(ctx, request)
}

func (l *launch) runInShell(ctx context.Context, sizes *sizeRelay) (int, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	request := l.request
	marker := "podscale-" + rand.Text()
	script := checkProgram + checkVariables + `echo "` + marker + ` $$ $podscale_host"` + "\n"
	request.Stdout = &afterMarker{marker: marker, out: request.Stdout, found: func(rest string) {
		l.process.id, l.process.host, _ = strings.Cut(rest, " ")
		close(l.started)
	}}
	if !request.TTY {
		script += "echo " + marker + " >&2\n"
		request.Stderr = &afterMarker{marker: marker, out: request.Stderr, found: func(string) {}}
	}
	request.Command = slices.Concat([]string{"sh", "-c", script + `exec "$@"`, "sh"}, request.Command)
	if request.Stdin != nil {
		request.Stdin = heldInput{in: request.Stdin, started: l.started, ended: ctx.Done()}
	}
	var stop func()
	request.Resize, stop = sizes.start(ctx)
	defer stop()
	return l.access.Exec(ctx, request)
}

// neverRan reports whether a shell that printed no process id has failed before it could run the command.
// It may also have lost its connection, and then the command must not run a second time. Runtimes each word a missing
// shell in their own way, so the two cases are told apart by trying a shell again.
func (l *launch) neverRan(ctx context.Context, code int, err error) bool {
	if err == nil {
		return code != 0
	}
	code, err = l.access.Exec(ctx, provider.ExecRequest{Target: l.request.Target, Command: []string{"sh", "-c", ":"}})
	return (code != 0 || err != nil) && ctx.Err() == nil
}

func isClosed(channel <-chan struct{}) bool {
	select {
	case <-channel:
		return true
	default:
		return false
	}
}

// afterMarker passes on what follows the line that holds a marker. What comes before is not from the command, but
// from the shell or from a runtime that found none.
type afterMarker struct {
	marker string
	out    io.Writer
	// found gets the rest of the marker's line.
	found func(rest string)

	held    []byte
	passing bool
}

func (w *afterMarker) Write(data []byte) (int, error) {
	size := len(data)
	if !w.passing {
		w.held = append(w.held, data...)
		_, tail, _ := bytes.Cut(w.held, []byte(w.marker))
		var line []byte
		line, data, w.passing = bytes.Cut(tail, []byte("\n"))
		if w.passing {
			w.found(strings.TrimSpace(string(line)))
		}
	}
	if w.out == nil || len(data) == 0 {
		return size, nil
	}
	_, err := w.out.Write(data)
	return size, err
}

// heldInput reads nothing until the command has started, so that all input is still there if the shell fails.
type heldInput struct {
	in             io.Reader
	started, ended <-chan struct{}
}

func (h heldInput) Read(data []byte) (int, error) {
	select {
	case <-h.started:
		return h.in.Read(data)
	case <-h.ended:
		return 0, io.EOF
	}
}

// sizeRelay passes a terminal's sizes to one attempt at a time, and repeats the latest size to the next attempt.
type sizeRelay struct {
	from   <-chan provider.TerminalSize
	latest *provider.TerminalSize
}

func (r *sizeRelay) start(ctx context.Context) (_ <-chan provider.TerminalSize, stop func()) {
	if r.from == nil {
		return nil, func() {}
	}
	ctx, cancel := context.WithCancel(ctx)
	sizes := make(chan provider.TerminalSize)
	var relaying sync.WaitGroup
	relaying.Go(func() {
		for ctx.Err() == nil {
			if r.latest != nil {
				select {
				case sizes <- *r.latest:
				case <-ctx.Done():
				}
			}
			select {
			case size, open := <-r.from:
				if !open {
					return
				}
				r.latest = &size
			case <-ctx.Done():
			}
		}
	})
	return sizes, func() {
		cancel()
		relaying.Wait()
	}
}
