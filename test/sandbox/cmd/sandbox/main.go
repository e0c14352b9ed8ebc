// Command sandbox runs a real Kubernetes on this machine, until it is interrupted or a given command has finished.
//
//	sandbox [-tier auto|node|control-plane] [-image ARCHIVE]... [COMMAND...]
//
// It prints the shell lines that point kubectl and podscale at it. A command gets the same environment.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/podscale/podscale/internal/lifeline"
	"github.com/podscale/podscale/test/sandbox/internal/install"
	"github.com/podscale/podscale/test/sandbox/internal/machine"
)

func main() {
	machine.BecomeInitIfAsked()
	err := run()
	if err == nil {
		return
	}
	fmt.Fprintln(os.Stderr, "sandbox:", err)
	if errors.Is(err, install.ErrMissing) {
		os.Exit(install.ExitMissing)
	}
	os.Exit(1)
}

func run() error {
	var m machine.Machine
	environments := filepath.Join(install.Root(), "test", "sandbox")
	tier := flag.String("tier", "auto", "node, control-plane, or auto for the most that this machine can run")
	kubernetes := flag.String("kubernetes",
		cmp.Or(os.Getenv("SANDBOX_KUBERNETES"), filepath.Join(environments, "kubernetes.yml")),
		"conda environment `file` of the Kubernetes programs")
	python := flag.String("python", filepath.Join(environments, "python.yml"),
		"conda environment `file` of the Ray and Dask image")
	untilEOF := flag.Bool("until-eof", false, "end when standard input does")
	only := flag.String("install", "",
		"only install the conda environment of this `name`: kubernetes, python, rsync or linters")
	isolate := flag.Bool("isolate", false,
		"start nothing, and run the command in a network that reaches only the API server of KUBECONFIG")
	flag.Func("image", "image `archive` to load into the node; may be repeated", func(path string) error {
		path, err := filepath.Abs(path)
		m.Images = append(m.Images, path)
		return err
	})
	flag.Parse()

	// A client that dies breaks the connection that the sandbox relays for it, and that must not stop the sandbox.
	lifeline.SurviveBrokenPipes()
	interrupted, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	ctx, end := context.WithCancel(interrupted)
	defer end()
	if *only != "" {
		_, err := install.Environment(ctx, filepath.Join(environments, *only+".yml"))
		return err
	}
	if *isolate && flag.NArg() > 0 {
		cmd := command(ctx, flag.Args())
		if install.CanRunNode() != nil { // without a node, no Ray or Dask runs, so there is nothing to isolate
			return cmd.Run()
		}
		return machine.RunIsolated(cmd, os.Getenv("KUBECONFIG"))
	}
	if *untilEOF {
		go func() {
			_, _ = io.Copy(io.Discard, os.Stdin)
			end()
		}()
	}
	if *tier == "auto" {
		*tier = "node"
		if err := install.CanRunNode(); err != nil {
			*tier = "control-plane"
			fmt.Fprintln(os.Stderr,
				"sandbox: real pods need Linux and root; starting the control-plane tier, whose pods are simulated")
		}
	}
	runTier, err := prepare(ctx, &m, *tier, *kubernetes, *python)
	if err != nil {
		return err
	}
	m.Dir, err = os.MkdirTemp("", "podscale-sandbox-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(m.Dir)

	var commandErr error
	fmt.Fprintf(os.Stderr, "sandbox: starting the %s tier\n", *tier)
	err = runTier(func() {
		if flag.NArg() == 0 {
			fmt.Printf("export KUBECONFIG='%s'\nexport PATH='%s':\"$PATH\"\n", m.Kubeconfig(), m.Programs)
			fmt.Fprintln(os.Stderr, "sandbox: ready")
			return
		}
		defer end()
		commandErr = runCommand(ctx, &m, *tier, flag.Args())
	})
	return errors.Join(err, commandErr)
}

// tierRunner runs a tier until the sandbox stops, and calls ready once Kubernetes can be used.
type tierRunner func(ready func()) error

// prepare installs what a tier needs, and returns the function that runs it.
func prepare(ctx context.Context, m *machine.Machine, tier, kubernetes, python string) (tierRunner, error) {
	if tier != "node" && tier != "control-plane" {
		return nil, fmt.Errorf("unknown tier %q; use node, control-plane or auto", tier)
	}
	prefix, err := install.Environment(ctx, kubernetes)
	if err != nil {
		return nil, err
	}
	m.Programs = filepath.Join(prefix, "bin")
	if tier == "control-plane" {
		kwok, err := install.Tool(ctx, ".", "kwok", "sigs.k8s.io/kwok/cmd/kwok")
		if err != nil {
			return nil, err
		}
		module, err := install.ModuleDir(ctx, ".", "sigs.k8s.io/kwok")
		return func(ready func()) error { return m.RunControlPlane(ctx, kwok, module, ready) }, err
	}
	if err := install.CanRunNode(); err != nil {
		return nil, err
	}
	if err := install.NodePackages(ctx); err != nil {
		return nil, err
	}
	images, err := install.Images(ctx, python)
	m.Images = append(m.Images, images)
	return func(ready func()) error { return m.RunNode(ctx, ready) }, err
}

func command(ctx context.Context, args []string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	return cmd
}

func runCommand(ctx context.Context, m *machine.Machine, tier string, args []string) error {
	cmd := command(ctx, args)
	cmd.Env = append(os.Environ(),
		"KUBECONFIG="+m.Kubeconfig(), "SANDBOX_TIER="+tier, "PATH="+m.Programs+":"+os.Getenv("PATH"))
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("%s: %w", args[0], err)
	}
	return nil
}
