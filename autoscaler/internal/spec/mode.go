package spec

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/podscale/podscale/config"
	"github.com/podscale/podscale/provider"
)

// Mode says who makes a cluster's pods: podscale itself, or an operator that follows a RayCluster.
type Mode interface {
	// OperatorManaged reports whether an operator makes the pods. The controller chooses its steps by it.
	OperatorManaged() bool
	// CheckRestartHead says why podscale cannot replace the head, or returns nil if it can.
	CheckRestartHead() error

	// check returns what a file asks for that this mode cannot do.
	check(file *config.Cluster) []config.Problem
	// complete adds to a loaded cluster what the file leaves to a RayCluster: its groups and their minReplicas.
	complete(ctx context.Context, loader Loader, cluster *Cluster) (*Cluster, error)
}

// modeOf is the one place where the host chooses the mode.
func modeOf(inspection provider.Inspection) Mode {
	if inspection.Object.Name == "" {
		return podMode{}
	}
	return operatorMode{object: inspection.Object}
}

// podMode is a cluster whose pods podscale creates.
type podMode struct{}

func (podMode) OperatorManaged() bool                  { return false }
func (podMode) CheckRestartHead() error                { return nil }
func (podMode) check(*config.Cluster) []config.Problem { return nil }

func (podMode) complete(_ context.Context, _ Loader, cluster *Cluster) (*Cluster, error) {
	return cluster, nil
}

// operatorMode is a cluster whose pods an operator creates from a custom object.
type operatorMode struct{ object provider.ObjectRef }

func (operatorMode) OperatorManaged() bool { return true }

func (operatorMode) CheckRestartHead() error {
	return errors.New("--restart-head has no effect with provider.object; " +
		"`podscale nodes terminate` the head, and the operator replaces it")
}

func (operatorMode) check(file *config.Cluster) []config.Problem {
	if file.Framework == config.Dask {
		return []config.Problem{file.Problem([]string{"provider", "object"}, "a RayCluster cannot run Dask")}
	}
	return nil
}

// complete takes each group's minimum from the object. If the file has no node types, it takes those too.
func (m operatorMode) complete(ctx context.Context, loader Loader, cluster *Cluster) (*Cluster, error) {
	hasOwnTypes := len(cluster.Types) > 0
	object, err := loader.Provider.GetObject(ctx, m.object)
	if errors.Is(err, provider.ErrNotFound) && hasOwnTypes {
		return cluster, nil // The bootstrap will create the object from the file's types.
	}
	if err != nil {
		return nil, fmt.Errorf("reading the node types of provider.object: %w", err)
	}
	if cluster.File.EndsByItself() && isAdopted(object) {
		return nil, config.Problems{cluster.File.ShutdownProblem("podscale did not make the RayCluster " +
			m.object.Name + ", so that would keep its pods after the cluster had ended")}
	}
	objectsFile, err := cluster.File.WithTypesOf(object.Body)
	if hasOwnTypes && objectsFile != nil {
		cluster.setMinReplicas(objectsFile)
		return cluster, nil
	}
	if err != nil {
		return nil, err
	}
	completed, err := loader.load(ctx, objectsFile, cluster.Files)
	if err != nil {
		return nil, err
	}
	completed.archive = cluster.archive
	completed.Warnings = cluster.Warnings
	completed.setMinReplicas(objectsFile)
	return completed, nil
}

// isAdopted reports whether an object is somebody else's, which a teardown leaves alone.
func isAdopted(object provider.Object) bool {
	var body struct {
		Metadata struct{ Labels map[string]string }
	}
	_ = json.Unmarshal(object.Body, &body)
	return body.Metadata.Labels[provider.TagCluster] == ""
}

func (c *Cluster) setMinReplicas(objectsFile *config.Cluster) {
	for _, group := range objectsFile.NodeTypes {
		if t := c.Type(group.Name); t != nil {
			t.minReplicas = group.MinWorkers
		}
	}
}
