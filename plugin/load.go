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

var legalType = regexp.MustCompile(`^[a-z0-9][a-z0-9_-]*$`)

// Find returns the path of the plugin for a provider type: podscale-provider-TYPE, beside this program or on PATH.
func Find(providerType string) (string, error) {
	if !legalType.MatchString(providerType) {
		return "", provider.Errorf(provider.ErrInvalid, "%q is not a provider type, which has lower-case letters, digits, '-' and '_'", providerType)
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
	return "", provider.Errorf(provider.ErrNotFound, "the plugin %s is neither in %s nor on PATH; install it beside podscale", name, filepath.Dir(self))
}

// LoadOptions adjusts [Load].
type LoadOptions struct {
	// Log receives the plugin's log. If nil, logrus' standard logger does.
	Log *logrus.Logger
}

// Load starts the plugin at path for one cluster.
//
// A plugin that dies is started and configured again, and the calls that it cut off are repeated.
// Streams are not: they fail with [provider.ErrUnavailable]. The plugin ends with Close, or with this process.
func Load(ctx context.Context, path string, config provider.Config, options LoadOptions) (provider.Provider, error) {
	c := &client{path: path, config: toConfig(config), log: cmp.Or(options.Log, logrus.StandardLogger())}
	if _, err := c.current(ctx); err != nil {
		return nil, err
	}
	return c, nil
}

// process is one run of a plugin.
type process struct {
	wire.ProviderClient
	plugin    *goplugin.Client
	cmd       *exec.Cmd
	lifeline  *os.File
	socketDir string
	started   time.Time
}

func (c *client) start(ctx context.Context) (*process, error) {
	socketDir, err := privateSocketDir()
	if err != nil {
		return nil, err
	}
	theirs, ours, err := os.Pipe()
	if err != nil {
		return nil, errors.Join(err, os.Remove(socketDir))
	}
	defer theirs.Close()
	cmd := exec.Command(c.path) //nolint:noctx // it outlives the call that starts it
	cmd.ExtraFiles = []*os.File{theirs}
	cmd.Env = append(slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "PLUGIN_") }),
		lifeline.Variable+"=3", levelVariable+"="+c.log.GetLevel().String(), goplugin.EnvUnixSocketDir+"="+socketDir)
	p := &process{cmd: cmd, lifeline: ours, socketDir: socketDir, started: time.Now(), plugin: goplugin.NewClient(&goplugin.ClientConfig{
		HandshakeConfig: handshake, Plugins: goplugin.PluginSet{pluginName: &glue{}}, AllowedProtocols: []goplugin.Protocol{goplugin.ProtocolGRPC},
		Cmd: cmd, SkipHostEnv: true, StartTimeout: startTimeout,
		Logger: hclog.NewNullLogger(), Stderr: logRelay{c.log}, SyncStderr: logRelay{c.log},
	})}
	pinned, err := p.connect(ctx, c.path, c.config)
	if err != nil {
		p.stop()
		return nil, err
	}
	c.config = pinned
	return p, nil
}

// privateSocketDir is the access control: whoever reaches the socket acts with the plugin's credentials.
func privateSocketDir() (string, error) {
	parent := os.TempDir()
	if len(parent) > 50 { // a socket's path is limited to about 100 bytes
		parent = "/tmp"
	}
	dir, err := os.MkdirTemp(parent, socketDirPrefix)
	if err != nil {
		return "", fmt.Errorf("making a folder for the plugin's socket: %w", err)
	}
	return dir, nil
}

var otherVersion = regexp.MustCompile(`(?i)incompatible API version with plugin\. Plugin version: (\d+)`)

func (p *process) connect(ctx context.Context, path string, config *wire.Config) (pinned *wire.Config, err error) {
	protocol, err := p.plugin.Client()
	if err != nil {
		if match := otherVersion.FindStringSubmatch(err.Error()); match != nil {
			return nil, provider.Errorf(provider.ErrInvalid, "the plugin %s speaks protocol version %s, and this podscale version %d; install both from the same release",
				path, match[1], handshake.ProtocolVersion)
		}
		cause, _, _ := strings.Cut(err.Error(), "\n")
		return nil, provider.Errorf(provider.ErrUnavailable, "%s did not start as a podscale plugin: %s", path, strings.TrimRight(cause, ": "))
	}
	stub, err := protocol.Dispense(pluginName)
	if err != nil {
		return nil, provider.Errorf(provider.ErrUnavailable, "connecting to the plugin %s: %w", path, err)
	}
	p.ProviderClient = stub.(wire.ProviderClient)
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	pinned, err = p.Configure(ctx, config)
	return pinned, fromStatus(err)
}

func (p *process) stop() {
	if running := p.cmd.Process; running != nil { // go-plugin would wait for ever on one that is frozen
		defer time.AfterFunc(stopTimeout, func() { _ = running.Kill() }).Stop()
	}
	p.plugin.Kill()
	_ = p.lifeline.Close()
	_ = os.RemoveAll(p.socketDir)
}
