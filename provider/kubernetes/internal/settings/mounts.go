package settings

import (
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/podscale/podscale/provider"
)

// Mount says where a pod's main container mounts a PersistentVolumeClaim.
type Mount struct {
	Claim    string
	Path     string
	ReadOnly bool
}

func (v *Storage) mount() Mount {
	return Mount{Claim: v.Claim, Path: v.MountPath, ReadOnly: v.ReadOnly}
}

// mountList collects the mounts to add to a container, and rejects those whose path is already in use.
type mountList struct {
	usedPaths []string
	added     []Mount
}

func newMountList(container *corev1.Container) *mountList {
	list := &mountList{}
	for _, mount := range container.VolumeMounts {
		list.usedPaths = append(list.usedPaths, mount.MountPath)
	}
	return list
}

func (l *mountList) add(r *report, keys []string, mount Mount) {
	if slices.ContainsFunc(l.usedPaths, func(used string) bool { return path.Clean(used) == path.Clean(mount.Path) }) {
		r.fail(keys, "two volumes are mounted at %s", mount.Path)
		return
	}
	l.usedPaths = append(l.usedPaths, mount.Path)
	l.added = append(l.added, mount)
}

// NodeMounts returns the shared volumes that the nodes of a type mount in their main container.
// A volume whose mount path the container already uses is a problem.
func (p *Parsed) NodeMounts(nodeType string, main *corev1.Container) ([]Mount, []provider.Problem) {
	r := &report{nodeType: nodeType}
	mounts := newMountList(main)
	for _, name := range p.volumeNames() {
		volume := p.Settings.Volumes[name]
		if volume.MountPath != "" && (volume.NodeTypes == nil || slices.Contains(volume.NodeTypes, nodeType)) {
			mounts.add(r, nil, volume.mount())
		}
	}
	return mounts.added, r.problems
}
