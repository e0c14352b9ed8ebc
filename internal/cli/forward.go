package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/podscale/podscale/autoscaler"
	"github.com/podscale/podscale/provider"
)

// forwarding is one forwarded port. Local is a host and a port.
type forwarding struct {
	Local  string `json:"local"`
	Remote int    `json:"remote"`
}

func (a *app) forward() *cobra.Command {
	command := &cobra.Command{
		Use:   "forward CLUSTER [LOCAL:]REMOTE...",
		Short: "Forward loopback ports to the head or another node",
		Args:  argCount(2, unlimited),
		Long: "Forward loopback ports to the head or another node, until interrupted. " +
			"A LOCAL of 0 takes any free port.\n" +
			"The ports stay open through a lost connection, and follow a head that is replaced.",
		Example: "  podscale forward train 8265\n" +
			"  podscale forward train 9000:8786 0:8787\n" +
			"  podscale forward train --companion tensorboard 6006",
	}
	flags := addTargetFlags(command)
	addOptionalTimeoutFlag(command)
	command.RunE = a.onCluster(func(ctx context.Context, cluster *autoscaler.Cluster, args []string) error {
		var forwardings []forwarding
		for _, arg := range args {
			f, err := parseForwarding(arg)
			if err != nil {
				return err
			}
			forwardings = append(forwardings, f)
		}
		if err := flags.check(ctx, cluster, forwardings[0].Remote); err != nil {
			return err
		}
		defer cluster.Use(ctx, "`podscale forward`")()
		var text strings.Builder
		for i, f := range forwardings {
			listener, err := new(net.ListenConfig).Listen(ctx, "tcp", f.Local)
			if err != nil {
				return fmt.Errorf("forwarding port %d: %w; choose another with LOCAL:%d", f.Remote, err, f.Remote)
			}
			defer listener.Close()
			forwardings[i].Local = listener.Addr().String()
			fmt.Fprintf(&text, "Forwarding from %s -> %d\n", listener.Addr(), f.Remote)
			go a.acceptAll(listener, func() (provider.Conn, error) {
				target, err := flags.resolve(ctx, cluster)
				if err != nil {
					return nil, err
				}
				return cluster.Provider().Dial(ctx, target, f.Remote)
			})
		}
		if err := a.print(forwardings, text.String); err != nil {
			return err
		}
		a.mentionEnv(ctx, cluster)
		<-ctx.Done()
		return failIfTimedOut(ctx)
	})
	return command
}

// check returns an error if the target does not exist. It accepts a target that is not running, because that may have
// started by the time of the first connection.
func (t *targetFlags) check(ctx context.Context, cluster *autoscaler.Cluster, port int) error {
	target, err := t.resolve(ctx, cluster)
	if err != nil {
		return err
	}
	if target.Companion == "" {
		_, err = cluster.Provider().Get(ctx, target.Node)
		return err
	}
	conn, err := cluster.Provider().Dial(ctx, target, port)
	if err == nil {
		_ = conn.Close()
	} else if !errors.Is(err, provider.ErrUnavailable) {
		return err
	}
	return nil
}

func parseForwarding(arg string) (forwarding, error) {
	localText, remoteText, both := strings.Cut(arg, ":")
	if !both {
		remoteText = localText
	}
	local, localErr := strconv.ParseUint("0"+localText, 10, 16) // An empty LOCAL means 0.
	remote, remoteErr := strconv.ParseUint(remoteText, 10, 16)
	if localErr != nil || remoteErr != nil || remote == 0 {
		return forwarding{}, usagef("%q is not PORT or LOCAL:REMOTE", arg)
	}
	return forwarding{Local: fmt.Sprintf("127.0.0.1:%d", local), Remote: int(remote)}, nil
}

// acceptAll relays each connection on a listener, until the listener is closed.
func (a *app) acceptAll(listener net.Listener, dial func() (provider.Conn, error)) {
	for {
		local, err := listener.Accept()
		if err != nil {
			return
		}
		go func() {
			defer local.Close()
			switch err := relay(local, dial); {
			case err == nil:
			case strings.Contains(err.Error(), "connection refused"): // The runtime's message is very long.
				a.log.Warn("connection refused: nothing listens on that port of the pod, which may still be starting")
			default:
				a.log.Warn(err)
			}
		}()
	}
}

// relay dials the remote port, and copies data in both directions until the remote side ends.
func relay(local net.Conn, dial func() (provider.Conn, error)) error {
	remote, err := dial()
	if err != nil {
		return err
	}
	defer remote.Close()
	go func() {
		if _, err := io.Copy(remote, local); err != nil {
			_ = remote.Close()
			return
		}
		_ = remote.CloseWrite()
	}()
	// Report an error only if the remote port sent nothing. Later errors are usually just the client disconnecting.
	if n, err := io.Copy(local, remote); n == 0 {
		return err
	}
	return nil
}
