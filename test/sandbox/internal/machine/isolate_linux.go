package machine

import (
	"fmt"
	"net"
	"os/exec"
	"runtime"
	"strings"
	"syscall"

	"k8s.io/client-go/tools/clientcmd"
)

// RunIsolated runs a command in a network namespace from which it can reach only a sandbox's API server.
// Ray's and Dask's clients run this way, so they can reach neither a pod's address nor anything outside the machine.
func RunIsolated(cmd *exec.Cmd, kubeconfig string) error {
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	if err != nil {
		return err
	}
	address := strings.TrimPrefix(config.Host, "https://")
	if !strings.HasPrefix(address, loopback+":") {
		return fmt.Errorf("%s is not a sandbox's API server", config.Host)
	}
	done := make(chan error)
	go func() {
		// Only this thread and the processes that it starts are in the new network. The thread is never unlocked, so
		// it ends with the goroutine.
		runtime.LockOSThread()
		done <- runInNewNetwork(cmd, address)
	}()
	return <-done
}

func runInNewNetwork(cmd *exec.Cmd, address string) error {
	if err := syscall.Unshare(syscall.CLONE_NEWNET); err != nil {
		return fmt.Errorf("making a network namespace: %w", err)
	}
	if out, err := exec.Command("ip", "link", "set", "lo", "up").CombinedOutput(); err != nil {
		return fmt.Errorf("ip link: %w: %s", err, out)
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	defer listener.Close()
	go func() { _ = relayAll(listener, address) }()
	return cmd.Run()
}
