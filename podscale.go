// Package podscale opens a cluster by its file or its name, with its provider's plugin loaded.
//
// What a cluster can then do is in package [autoscaler]. To write a provider, see packages provider and plugin.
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
	"github.com/podscale/podscale/internal/document"
	"github.com/podscale/podscale/plugin"
	"github.com/podscale/podscale/provider"
)

// raysProviders are the types of Ray's launch files that are not for Kubernetes.
var raysProviders = strings.Fields("aws gcp azure aliyun vsphere ibm local spark staroid kuberay external readonly fake_multinode fake_multinode_docker")

// Options adjusts [Open]. Each field wins over the cluster's file.
type Options struct {
	// Name is the cluster's name.
	Name                           string
	Namespace, Context, Kubeconfig string
	// Provider is the provider's type. For a cluster opened by name, it is "kubernetes" if empty.
	Provider string
	// Log receives progress, decisions and the plugin's log. If nil, logrus' standard logger does.
	Log *logrus.Logger
}

// Open returns a handle on a cluster, given the path of its file or its name. It does not yet contact the cluster.
// A file with mistakes gives [config.Problems], with all of them. The caller must close the handle.
func Open(ctx context.Context, fileOrName string, options Options) (*autoscaler.Cluster, error) {
	cluster := autoscaler.Options{Name: cmp.Or(options.Name, fileOrName), Log: options.Log}
	binding := provider.Config{Cluster: cluster.Name, Namespace: options.Namespace, Context: options.Context, Kubeconfig: options.Kubeconfig}
	var mistakes config.Problems
	if isFile(fileOrName) {
		file, err := config.Load(fileOrName, config.Options{Name: options.Name})
		if errors.As(err, &mistakes); file == nil {
			return nil, err
		}
		cluster.File, binding.Cluster, binding.Settings = file, file.Name, file.Provider
		options.Provider = cmp.Or(options.Provider, file.ProviderType)
	}
	opened, err := load(ctx, cmp.Or(options.Provider, "kubernetes"), binding, options.Log)
	if err != nil {
		return nil, explainLoad(err, cluster.File, options.Provider)
	}
	c := autoscaler.New(opened, cluster)
	if cluster.File != nil { // for every use: a mistyped key could point a `down` at the wrong cluster
		_, err = c.Check(ctx)
	}
	if more, _ := errors.AsType[config.Problems](err); len(mistakes) > 0 {
		err = slices.Concat(mistakes, more).Err()
	}
	if err != nil {
		_ = c.Close()
		return nil, err
	}
	return c, nil
}

// isFile takes what looks like a path for one, so that a mistyped path is not reported as a missing cluster.
func isFile(fileOrName string) bool {
	if info, err := os.Stat(fileOrName); err == nil && !info.IsDir() && info.Mode()&0o111 == 0 {
		return true
	}
	return strings.ContainsRune(fileOrName, filepath.Separator) || slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(fileOrName)))
}

// explainLoad blames the file if it names a provider that there is not. Its other mistakes may follow from that one.
func explainLoad(err error, file *config.Cluster, providerType string) error {
	if file == nil || providerType != file.ProviderType || providerType == "kubernetes" || !errors.Is(err, provider.ErrNotFound) && !errors.Is(err, provider.ErrInvalid) {
		return err
	}
	message := err.Error() + document.Suggest(providerType, []string{"kubernetes"})
	if slices.Contains(raysProviders, providerType) {
		message = "this file is for Ray's " + providerType + " provider, and podscale runs clusters on Kubernetes"
	}
	return config.Problems{file.Problem([]string{"provider", "type"}, "%s", strings.TrimSuffix(message, "; expected one of kubernetes"))}
}

func load(ctx context.Context, providerType string, binding provider.Config, log *logrus.Logger) (provider.Provider, error) {
	path, err := plugin.Find(providerType)
	if err != nil {
		return nil, err
	}
	return plugin.Load(ctx, path, binding, plugin.LoadOptions{Log: log})
}
