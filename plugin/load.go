package plugin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	goplugin "github.com/hashicorp/go-plugin"
	"github.com/sirupsen/logrus"

	"github.com/podscale/podscale/internal/lifeline"
	"github.com/podscale/podscale/plugin/internal/wire"
	"github.com/podscale/podscale/provider"
)

const (
	socketDirPrefix = "podscale-plugin-"
	startTimeout    = 10 * time.Second
	stopTimeout     = 3 * time.Second
)

var validType = regexp.MustCompile(`^[a-z0-9][a-z0-9_-]*$`)

// Find returns the path of the plugin for a provider type. It looks for podscale-provider-TYPE in the directory of
// this program, and then on PATH.
func Find(providerType string) (string, error) {
	if !validType.MatchString(providerType) {
		return "", provider.Errorf(provider.ErrInvalid,
			"%q is not a provider type, which has lower-case letters, digits, '-' and '_'", providerType)
	}
	name := "podscale-provider-" + providerType
	self, _ := os.Executable()
	if resolved, err := filepath.EvalSymlinks(self); err == nil {
		self = resolved
	}
	for _, candidate := range []string{filepath.Join(filepath.Dir(self), name), name} {
		if path, err := exec.LookPath(candidate); err == nil {
			return path, nil
		}
	}
	return "", provider.Errorf(provider.ErrNotFound,
		"the plugin %s is neither in %s nor on PATH; install it beside podscale", name, filepath.Dir(self))
}

// LoadOptions adjusts [Load].
type LoadOptions struct {
	// Log receives the plugin's log entries. It defaults to logrus' standard logger.
	Log *logrus.Logger
}

// Load starts the plugin at path, and returns a provider for one cluster.
//
// If the plugin dies, it is restarted and configured again, and the calls that were interrupted are retried.
// Streaming calls are not retried: they fail with [provider.ErrUnavailable]. The plugin exits when the provider is
// closed, or when this process ends.
func Load(ctx context.Context, path string, config provider.Config, options LoadOptions) (provider.Provider, error) {
	c := &client{path: path, config: toConfig(config), log: cmp.Or(options.Log, logrus.StandardLogger())}
	if _, err := c.ensureRunning(ctx); err != nil {
		return nil, err
	}
	return c, nil
}

// process is one running instance of a plugin, with its gRPC client.
type process struct {
	wire.ProviderClient
	plugin    *goplugin.Client
	cmd       *exec.Cmd
	lifeline  *os.File // the write end of a pipe; the plugin exits when it closes, even if the host was killed
	socketDir string
	started   time.Time
	ping      func() error
	// checking says that a ping is on its way.
	checking atomic.Bool
}

// start launches the plugin and configures it. The caller must hold c.mu.
func (c *client) start(ctx context.Context) (*process, error) {
	socketDir, err := privateSocketDir()
	if err != nil {
		return nil, err
	}
	readEnd, writeEnd, err := os.Pipe()
	if err != nil {
		return nil, errors.Join(err, os.Remove(socketDir))
	}
	defer readEnd.Close()
	cmd := exec.Command(c.path) //nolint:noctx // The plugin outlives the call that starts it.
	cmd.ExtraFiles = []*os.File{readEnd}
	cmd.Env = pluginEnv(c.log.GetLevel(), socketDir)
	p := &process{cmd: cmd, lifeline: writeEnd, socketDir: socketDir, started: time.Now()}
	p.plugin = goplugin.NewClient(&goplugin.ClientConfig{
		HandshakeConfig:  handshake,
		Plugins:          goplugin.PluginSet{pluginName: &grpcPlugin{}},
		AllowedProtocols: []goplugin.Protocol{goplugin.ProtocolGRPC},
		Cmd:              cmd,
		SkipHostEnv:      true,
		StartTimeout:     startTimeout,
		Logger:           hclog.NewNullLogger(),
		Stderr:           logRelay{c.log},
		SyncStderr:       logRelay{c.log},
	})
	pinned, err := p.connect(ctx, c.path, c.config)
	if err != nil {
		p.stop()
		return nil, err
	}
	c.config = pinned
	return p, nil
}

// pluginEnv returns the host's environment, with go-plugin's own variables replaced by those for this plugin.
func pluginEnv(level logrus.Level, socketDir string) []string {
	env := slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "PLUGIN_") })
	return append(env,
		lifeline.Variable+"=3", // the descriptor of the first of ExtraFiles
		levelVariable+"="+level.String(),
		goplugin.EnvUnixSocketDir+"="+socketDir,
	)
}

// privateSocketDir creates a directory that only this user can enter. That is the plugin's only access control: anyone
// who can reach the socket acts with the plugin's credentials.
func privateSocketDir() (string, error) {
	parent := os.TempDir()
	if len(parent) > 50 { // The path of a Unix socket is limited to about 100 bytes.
		parent = "/tmp"
	}
	dir, err := os.MkdirTemp(parent, socketDirPrefix)
	if err != nil {
		return "", fmt.Errorf("making a folder for the plugin's socket: %w", err)
	}
	return dir, nil
}

var versionMismatch = regexp.MustCompile(`(?i)incompatible API version with plugin\. Plugin version: (\d+)`)

// connect performs the handshake and configures the plugin. It returns the config to use if the plugin is restarted.
func (p *process) connect(ctx context.Context, path string, config *wire.Config) (pinned *wire.Config, err error) {
	protocol, err := p.plugin.Client()
	if err != nil {
		if match := versionMismatch.FindStringSubmatch(err.Error()); match != nil {
			return nil, provider.Errorf(provider.ErrInvalid,
				"the plugin %s speaks protocol version %s, and this podscale version %d; "+
					"install both from the same release",
				path, match[1], handshake.ProtocolVersion)
		}
		cause, _, _ := strings.Cut(err.Error(), "\n")
		return nil, provider.Errorf(provider.ErrUnavailable,
			"%s did not start as a podscale plugin: %s", path, strings.TrimRight(cause, ": "))
	}
	stub, err := protocol.Dispense(pluginName)
	if err != nil {
		return nil, provider.Errorf(provider.ErrUnavailable, "connecting to the plugin %s: %w", path, err)
	}
	p.ping = protocol.Ping
	p.ProviderClient = stub.(wire.ProviderClient)
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	pinned, err = p.Configure(ctx, config)
	return pinned, fromStatus(err)
}

func (p *process) stop() {
	// go-plugin's Kill would wait forever for a plugin that is frozen, so a timer kills the process directly.
	if running := p.cmd.Process; running != nil {
		timer := time.AfterFunc(stopTimeout, func() { _ = running.Kill() })
		defer timer.Stop()
	}
	p.plugin.Kill()
	_ = p.lifeline.Close()
	_ = os.RemoveAll(p.socketDir)
}
