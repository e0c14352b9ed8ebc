// Package podshape builds pods and other Kubernetes objects from checked settings and node types.
// It needs no API server, and never changes its input.
package podshape

import (
	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/names"
	"github.com/podscale/podscale/provider/kubernetes/internal/settings"
)

// Shaper builds one cluster's pods and objects.
type Shaper struct {
	*settings.Parsed
	// Companions are those of Parsed, each with its finished pod.
	Companions []*Companion
	// Data are the PersistentVolumes and claims to create. They outlive the cluster.
	Data []settings.Object
}

// NewShaper parses a cluster's provider block, and returns a Shaper for it along with the block's problems.
// The Shaper is never nil, so that the caller can go on to collect the problems of the node types.
func NewShaper(cluster names.Cluster, namespace string, text []byte) (*Shaper, []provider.Problem) {
	parsed, problems := settings.Parse(cluster, namespace, text)
	s := &Shaper{Parsed: parsed}
	for _, volume := range parsed.NewVolumes {
		s.Data = append(s.Data, s.storageObjects(volume)...)
	}
	s.Data = append(s.Data, parsed.StorageManifests...)
	for _, companion := range parsed.Companions {
		s.Companions = append(s.Companions, s.buildCompanion(companion))
	}
	return s, problems
}
