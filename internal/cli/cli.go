// Package cli implements the podscale command line. Each command is built by a method of app, and most open a cluster
// and make one call of package autoscaler.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/sirupsen/logrus"

	"github.com/podscale/podscale"
	"github.com/podscale/podscale/config"
	"github.com/podscale/podscale/internal/errkind"
	"github.com/podscale/podscale/internal/heap"
	"github.com/podscale/podscale/internal/lifeline"
	"github.com/podscale/podscale/provider"
)

const (
	exitFailed = 1
	exitUsage  = 2
)

// app holds the global flags and the logger for one run of the command.
type app struct {
	options             podscale.Options
	log                 *logrus.Logger
	logLevel, logFormat string
	output              string
	// parsed is set once the arguments and flags are known to be valid. Any error before that is a usage error.
	parsed bool
}

// exitCode is an error that makes the command exit with that code and print nothing.
type exitCode int

func (c exitCode) Error() string { return fmt.Sprintf("exit code %d", int(c)) }

// usagef returns an error that makes the command exit with exitUsage.
func usagef(format string, args ...any) error {
	return provider.Errorf(provider.ErrInvalid, format, args...)
}

// Main runs the command and returns its exit code.
func Main(args []string) int {
	defer heap.Tune()()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	// After the first signal, restore the default handlers, so that a second signal ends the process at once.
	context.AfterFunc(ctx, stop)
	if os.Getenv(lifeline.Variable) != "" {
		lifeline.SurviveBrokenPipes()
		var release func()
		ctx, release = lifeline.Hold(ctx)
		defer release()
	}
	a := &app{log: newLog()}
	root := a.root()
	root.SetArgs(args)
	command, err := root.ExecuteContextC(ctx)
	code, silent := errors.AsType[exitCode](err)
	switch {
	case err == nil || silent:
		return int(code)
	case !a.parsed:
		a.log.Errorf("%s; see `%s --help`", usageMessage(err), command.CommandPath())
		return exitUsage
	case ctx.Err() != nil:
		a.log.Error("interrupted")
		return exitFailed
	}
	a.reportError(err)
	if errors.Is(err, provider.ErrInvalid) {
		return exitUsage
	}
	return exitFailed
}

// usageMessage puts one of cobra's usage errors on a single line, with its suggestions in parentheses.
func usageMessage(err error) string {
	message, suggestions, _ := strings.Cut(err.Error(), "Did you mean this?")
	if suggestions != "" {
		message += " (did you mean " + strings.Join(strings.Fields(suggestions), " or ") + "?)"
	}
	return strings.Join(strings.Fields(message), " ")
}

// reportError logs each line of an error as its own entry.
func (a *app) reportError(err error) {
	_, inFile := errors.AsType[config.Problems](err)
	for line := range strings.SplitSeq(err.Error(), "\n") {
		switch {
		case a.logFormat == "json":
			a.log.WithField("kinds", errkind.Names(err)).Error(line)
		case inFile:
			// Print no prefix, because editors look for FILE:LINE at the start of a line.
			fmt.Fprintln(os.Stderr, line)
		default:
			a.log.Error(line)
		}
	}
}
