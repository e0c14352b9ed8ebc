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

// Its own process group keeps Ctrl-C from a program until the sandbox has chosen to end it.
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
	door, err := listener.File()
	if err != nil {
		return err
	}
	defer door.Close()
	if err := m.credentials(nodeIP, nodeAPIPort, listener.Addr().(*net.TCPAddr).Port); err != nil {
		return err
	}
	settings, err := json.Marshal(m)
	if err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, "/proc/self/exe")
	cmd.Env = append(os.Environ(), initVariable+"="+string(settings))
	cmd.Stderr, cmd.ExtraFiles, cmd.SysProcAttr = os.Stderr, []*os.File{door}, diesWithParent()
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
	if err := cmd.Wait(); ctx.Err() == nil {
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
		err = m.run(context.Background(), func() { fmt.Println("ready") }, m.privateMounts, m.network, m.openDoor, m.node)
	}
	fmt.Fprintln(os.Stderr, "sandbox:", err)
	os.Exit(1)
}

func (m *Machine) privateMounts() error {
	// Nothing below may run unless mounts have stopped reaching the machine.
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
	// The kubelet sets these kernel tunables; it gets copies, so that the machine's own stay as they are.
	for _, tunable := range []string{"vm/overcommit_memory", "vm/panic_on_oom", "kernel/panic", "kernel/panic_on_oops",
		"kernel/keys/root_maxkeys", "kernel/keys/root_maxbytes"} {
		original, duplicate := "/proc/sys/"+tunable, "/run/"+filepath.Base(tunable)
		value, readErr := os.ReadFile(original)
		err = errors.Join(err, readErr, os.WriteFile(duplicate, value, 0o600), syscall.Mount(duplicate, original, "", syscall.MS_BIND, ""))
	}
	go reapOrphans()
	return errors.Join(err, syscall.Mount("", "/", "", syscall.MS_REC|syscall.MS_SHARED, ""))
}

// cover hides a folder under an empty one in memory, but for those of the sandbox's own that lie in it.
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
		err = errors.Join(err, os.MkdirAll(opened.Name(), 0o755), syscall.Mount(fmt.Sprintf("/proc/self/fd/%d", opened.Fd()), opened.Name(), "", syscall.MS_BIND, ""))
	}
	return err
}

// reapOrphans collects the container shims that end. It leaves other children to those who wait for them.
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

// openDoor relays the listener, which was opened outside the namespaces, to the API server inside.
func (m *Machine) openDoor() error {
	inherited := os.NewFile(3, "door")
	defer inherited.Close()
	door, err := net.FileListener(inherited)
	if err != nil {
		return err
	}
	go func() { m.stop(relayAll(door, net.JoinHostPort(loopback, strconv.Itoa(nodeAPIPort)))) }()
	return nil
}

func relayAll(door net.Listener, address string) error {
	for {
		outside, err := door.Accept()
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
