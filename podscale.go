// Package podscale is the entry point for Go programs. [Open] takes a cluster file or a cluster's name, starts the
// provider's plugin, and returns a handle on the cluster.
//
// The handle's methods are documented in package [autoscaler]. To write a provider, see packages [provider] and
// [plugin].
package podscale

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sirupsen/logrus"

	"github.com/podscale/podscale/autoscaler"
	"github.com/podscale/podscale/config"
	"github.com/podscale/podscale/internal/abandon"
	"github.com/podscale/podscale/internal/document"
	"github.com/podscale/podscale/plugin"
	"github.com/podscale/podscale/provider"
)

const defaultProvider = "kubernetes"

// rayProviderTypes are the values of provider.type that Ray's own launcher knows and podscale does not.
var rayProviderTypes = []string{
	"aws", "gcp", "azure", "aliyun", "vsphere", "ibm", "local", "spark", "staroid", "kuberay", "external", "readonly",
	"fake_multinode", "fake_multinode_docker",
}

// Options adjusts [Open]. A field that is set overrides the same setting in the cluster file.
type Options struct {
	// Name is the cluster's name.
	Name string
	// Namespace, Context and Kubeconfig say where the cluster runs, as kubectl's flags of the same names do.
	Namespace, Context, Kubeconfig string
	// Provider is the provider's type. For a cluster opened by name, it is "kubernetes" if empty.
	Provider string
	// Log receives progress, scaling decisions and the plugin's log. The default is logrus' standard logger.
	Log *logrus.Logger
	// ForDown opens a file in spite of the keys that are refused as [config.Problem.Unsupported], so that a cluster
	// which an earlier podscale started from it can be taken down. Such a handle must not bring the cluster up.
	ForDown bool
}

// Open returns a handle on a cluster, given the path of its file or its name. It does not contact the cluster. If
// the file has mistakes, the error is a [config.Problems] that lists all of them. The caller must close the handle.
func Open(ctx context.Context, fileOrName string, options Options) (*autoscaler.Cluster, error) {
	clusterOptions := autoscaler.Options{Name: cmp.Or(options.Name, fileOrName), Log: options.Log}
	providerConfig := provider.Config{
		Cluster:    clusterOptions.Name,
		Namespace:  options.Namespace,
		Context:    options.Context,
		Kubeconfig: options.Kubeconfig,
	}
	var fileProblems config.Problems
	if isFile(fileOrName) {
		name := options.Name
		file, err := abandon.Call(ctx, "reading "+fileOrName, func() (*config.Cluster, error) {
			return config.Load(fileOrName, config.Options{Name: name})
		})
		if file == nil {
			return nil, err
		}
		// Go on despite any mistakes, so that those in the provider's keys are reported with them.
		fileProblems, _ = errors.AsType[config.Problems](err)
		isExcused := func(problem config.Problem) bool { return options.ForDown && problem.Unsupported }
		fileProblems = slices.DeleteFunc(fileProblems, isExcused)
		clusterOptions.File = file
		providerConfig.Cluster = file.Name
		providerConfig.Settings = file.Provider
		options.Provider = cmp.Or(options.Provider, file.ProviderType)
	}
	loaded, err := loadPlugin(ctx, cmp.Or(options.Provider, defaultProvider), providerConfig, options.Log)
	if err != nil {
		return nil, explainLoadError(err, clusterOptions.File, options.Provider)
	}
	cluster := autoscaler.New(loaded, clusterOptions)
	if clusterOptions.File != nil {
		// Check the file whatever the caller will do with it: a mistyped key could point Down at the wrong cluster.
		_, err = cluster.Check(ctx)
	}
	if len(fileProblems) > 0 {
		providerProblems, _ := errors.AsType[config.Problems](err)
		err = slices.Concat(fileProblems, providerProblems).Err()
	}
	if err != nil {
		_ = cluster.Close()
		return nil, err
	}
	return cluster, nil
}

// isFile reports whether fileOrName is an existing file that is not executable, or looks like a path. The second rule
// makes a mistyped path fail as a missing file, not as a missing cluster.
func isFile(fileOrName string) bool {
	if info, err := os.Stat(fileOrName); err == nil && !info.IsDir() && info.Mode()&0o111 == 0 {
		return true
	}
	extension := strings.ToLower(filepath.Ext(fileOrName))
	return strings.ContainsRune(fileOrName, filepath.Separator) ||
		slices.Contains([]string{".yaml", ".yml", ".json"}, extension)
}

// explainLoadError turns a failure to load a plugin into a problem at the file's provider.type, if that key names an
// unknown provider. It leaves out the file's other mistakes, because the wrong provider may have caused them.
func explainLoadError(err error, file *config.Cluster, providerType string) error {
	namedByFile := file != nil && providerType == file.ProviderType
	unknown := errors.Is(err, provider.ErrNotFound) || errors.Is(err, provider.ErrInvalid)
	if !namedByFile || !unknown || providerType == defaultProvider {
		return err
	}
	message := err.Error() + document.Suggest(providerType, []string{defaultProvider})
	// Keep only a "did you mean" hint. Other plugins may exist, so kubernetes is not the only valid type.
	message = strings.TrimSuffix(message, "; expected one of "+defaultProvider)
	if slices.Contains(rayProviderTypes, providerType) {
		message = "this file is for Ray's " + providerType + " provider, and podscale runs clusters on Kubernetes"
	}
	return config.Problems{file.Problem([]string{"provider", "type"}, "%s", message)}
}

func loadPlugin(
	ctx context.Context, providerType string, providerConfig provider.Config, log *logrus.Logger,
) (provider.Provider, error) {
	path, err := plugin.Find(providerType)
	if err != nil {
		return nil, err
	}
	load := func() (provider.Provider, error) {
		return plugin.Load(ctx, path, providerConfig, plugin.LoadOptions{Log: log})
	}
	return abandon.Open(ctx, "starting the plugin "+path, load, func(late provider.Provider) { _ = late.Close() })
}
