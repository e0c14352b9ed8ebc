// Package machine starts the sandbox's Kubernetes programs and ends them again.
package machine

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"time"
)

// Machine is one sandbox's programs and files.
type Machine struct {
	Dir      string   // holds the logs, keys and kubeconfig
	Programs string   // the folder of the Kubernetes programs
	Images   []string // archives to load into the node

	ctx     context.Context
	stop    context.CancelCauseFunc
	running sync.WaitGroup
}

// Kubeconfig returns the path of the administrator's kubeconfig for use from outside the sandbox.
func (m *Machine) Kubeconfig() string { return m.path("kubeconfig") }

func (m *Machine) path(name string) string { return filepath.Join(m.Dir, name) }

// run performs the steps, calls ready, and keeps the programs running until ctx ends or one of them exits.
func (m *Machine) run(ctx context.Context, ready func(), steps ...func() error) error {
	m.ctx, m.stop = context.WithCancelCause(ctx)
	defer m.running.Wait()
	defer m.stop(nil)
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	ready()
	<-m.ctx.Done()
	if ctx.Err() != nil {
		return nil
	}
	return context.Cause(m.ctx)
}

func (m *Machine) command(program string, args ...string) *exec.Cmd {
	if path, err := exec.LookPath(filepath.Join(m.Programs, program)); err == nil {
		program = path
	}
	cmd := exec.CommandContext(m.ctx, program, args...)
	cmd.Dir = m.Dir
	cmd.SysProcAttr = diesWithParent()
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + m.Dir, "KUBECONFIG=" + m.path(innerKubeconfig)}
	return cmd
}

// start runs a program in the background, and stops the machine when the program exits. The exception is an API server
// that a signal has killed: it is started again, so that tests can simulate a restart.
func (m *Machine) start(program string, args ...string) {
	name := filepath.Base(program)
	log, err := os.Create(m.path(name + ".log"))
	if err != nil {
		m.stop(err)
		return
	}
	cmd := m.command(program, args...)
	cmd.Stdout, cmd.Stderr = log, log
	m.running.Go(func() {
		defer log.Close()
		err := cmd.Run()
		for name == "kube-apiserver" && m.ctx.Err() == nil && cmd.ProcessState != nil && !cmd.ProcessState.Exited() {
			cmd = m.command(program, args...)
			cmd.Stdout, cmd.Stderr = log, log
			err = cmd.Run()
		}
		text, _ := os.ReadFile(log.Name())
		m.stop(errors.Join(fmt.Errorf("%s ended; its log ends with:\n%s", name, text[max(0, len(text)-2000):]), err))
	})
}

func (m *Machine) do(stdin, program string, args ...string) error {
	cmd := m.command(program, args...)
	cmd.Stdin = strings.NewReader(stdin)
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s %s: %w: %s", program, strings.Join(args, " "), err, out)
	}
	return nil
}

// await repeats a command until it succeeds.
func (m *Machine) await(program string, args ...string) error {
	deadline := time.After(3 * time.Minute)
	for {
		err := m.do("", program, args...)
		if err == nil {
			return nil
		}
		select {
		case <-m.ctx.Done():
			return context.Cause(m.ctx)
		case <-deadline:
			return fmt.Errorf("gave up waiting: %w", err)
		case <-time.After(200 * time.Millisecond):
		}
	}
}

// freePorts finds distinct unused loopback ports.
func freePorts(count int) ([]int, error) {
	var ports []int
	for range count {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		defer listener.Close()
		ports = append(ports, listener.Addr().(*net.TCPAddr).Port)
	}
	return ports, nil
}
