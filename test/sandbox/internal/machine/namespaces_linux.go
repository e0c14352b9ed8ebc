package machine

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/podscale/podscale/test/sandbox/internal/install"
)

const initVariable = "PODSCALE_SANDBOX_INIT"

// diesWithParent also gives a program its own process group, so that Ctrl-C reaches only the sandbox, which then stops
// the program.
func diesWithParent() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}

// RunNode runs a control plane and a real node in network, mount and PID namespaces of their own.
// The only way in is one loopback port to the API server. There is no way out.
func (m *Machine) RunNode(ctx context.Context, ready func()) error {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.ParseIP(loopback)})
	if err != nil {
		return err
	}
	defer listener.Close()
	listenerFile, err := listener.File()
	if err != nil {
		return err
	}
	defer listenerFile.Close()
	if err := m.credentials(nodeIP, nodeAPIPort, listener.Addr().(*net.TCPAddr).Port); err != nil {
		return err
	}
	settings, err := json.Marshal(m)
	if err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, "/proc/self/exe")
	cmd.Env = append(os.Environ(), initVariable+"="+string(settings))
	cmd.Stderr = os.Stderr
	cmd.ExtraFiles = []*os.File{listenerFile}
	cmd.SysProcAttr = diesWithParent()
	cmd.SysProcAttr.Cloneflags = syscall.CLONE_NEWNET | syscall.CLONE_NEWNS | syscall.CLONE_NEWPID
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	leaveCgroups, err := shareCgroups()
	if err != nil {
		return err
	}
	defer leaveCgroups()
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("making the sandbox's namespaces: %w", err)
	}
	if _, err := stdout.Read(make([]byte, 1)); err == nil {
		ready()
	}
	// The kernel ends every process, mount and interface of the namespaces before this returns.
	err = cmd.Wait()
	if ctx.Err() == nil {
		return fmt.Errorf("the node ended: %w", err)
	}
	return nil
}

// BecomeInitIfAsked turns the copy of this program that RunNode starts into the namespaces' first process.
func BecomeInitIfAsked() {
	settings := os.Getenv(initVariable)
	if settings == "" {
		return
	}
	var m Machine
	err := json.Unmarshal([]byte(settings), &m)
	if err == nil {
		ready := func() { fmt.Println("ready") }
		err = m.run(context.Background(), ready, m.privateMounts, m.network, m.relayAPIServer, m.node)
	}
	fmt.Fprintln(os.Stderr, "sandbox:", err)
	os.Exit(1)
}

func (m *Machine) privateMounts() error {
	// This must succeed first, or the mounts below would propagate to the host.
	if err := syscall.Mount("", "/", "", syscall.MS_REC|syscall.MS_PRIVATE, ""); err != nil {
		return err
	}
	err := syscall.Mount("proc", "/proc", "proc", 0, "")
	for _, dir := range []string{"/run", "/var/lib", "/var/log"} {
		err = errors.Join(err, cover(dir, m.Dir, install.Cache()))
	}
	if err != nil {
		return err
	}
	// The kubelet writes to these kernel settings. It gets copies, so that the host's settings do not change.
	for _, tunable := range []string{
		"vm/overcommit_memory", "vm/panic_on_oom", "kernel/panic", "kernel/panic_on_oops",
		"kernel/keys/root_maxkeys", "kernel/keys/root_maxbytes",
	} {
		original, duplicate := "/proc/sys/"+tunable, "/run/"+filepath.Base(tunable)
		value, readErr := os.ReadFile(original)
		writeErr := os.WriteFile(duplicate, value, 0o600)
		mountErr := syscall.Mount(duplicate, original, "", syscall.MS_BIND, "")
		err = errors.Join(err, readErr, writeErr, mountErr)
	}
	go reapOrphans()
	return errors.Join(err, syscall.Mount("", "/", "", syscall.MS_REC|syscall.MS_SHARED, ""))
}

// cover mounts an empty tmpfs over a folder. Those paths of keep that are inside the folder stay visible.
func cover(dir string, keep ...string) error {
	var kept []*os.File
	for _, path := range keep {
		if !strings.HasPrefix(path, dir+"/") {
			continue
		}
		opened, err := os.Open(path)
		if err != nil {
			return err
		}
		defer opened.Close()
		kept = append(kept, opened)
	}
	err := syscall.Mount("tmpfs", dir, "tmpfs", 0, "")
	for _, opened := range kept {
		mkdirErr := os.MkdirAll(opened.Name(), 0o755)
		mountErr := syscall.Mount(fmt.Sprintf("/proc/self/fd/%d", opened.Fd()), opened.Name(), "", syscall.MS_BIND, "")
		err = errors.Join(err, mkdirErr, mountErr)
	}
	return err
}

// reapOrphans reaps the container shims that have exited. It leaves other children alone, because exec.Cmd waits for
// those.
func reapOrphans() {
	for range time.Tick(5 * time.Second) {
		names, _ := filepath.Glob("/proc/[0-9]*/comm")
		for _, file := range names {
			if name, _ := os.ReadFile(file); string(name) == "containerd-shim\n" {
				pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(file)))
				_, _ = syscall.Wait4(pid, nil, syscall.WNOHANG, nil)
			}
		}
	}
}

// relayAPIServer relays the listener, which was opened outside the namespaces, to the API server inside.
func (m *Machine) relayAPIServer() error {
	inherited := os.NewFile(3, "listener")
	defer inherited.Close()
	listener, err := net.FileListener(inherited)
	if err != nil {
		return err
	}
	go func() { m.stop(relayAll(listener, net.JoinHostPort(loopback, strconv.Itoa(nodeAPIPort)))) }()
	return nil
}

func relayAll(listener net.Listener, address string) error {
	for {
		outside, err := listener.Accept()
		if err != nil {
			return err
		}
		go relay(outside, address)
	}
}

func relay(outside net.Conn, address string) {
	defer outside.Close()
	inside, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	go func() {
		defer inside.Close()
		_, _ = io.Copy(inside, outside)
	}()
	_, _ = io.Copy(outside, inside)
}
