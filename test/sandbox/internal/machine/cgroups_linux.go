package machine

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
)

const cgroupRoot = "/sys/fs/cgroup"

// shareCgroups takes a shared lock that every sandbox on the machine holds. Only the last sandbox to leave removes
// empty cgroups, because the cgroup of another sandbox's container is also empty while that container starts.
func shareCgroups() (leave func(), err error) {
	root, err := os.Open(cgroupRoot)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(root.Fd()), syscall.LOCK_SH); err != nil {
		return nil, errors.Join(err, root.Close())
	}
	return func() {
		defer root.Close()
		if err := syscall.Flock(int(root.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err == nil {
			removeEmptyCgroups()
		}
	}, nil
}

// removeEmptyCgroups clears what containerd left. The kernel refuses to remove a cgroup that is in use.
func removeEmptyCgroups() {
	for _, pattern := range []string{"k8s.io/*", "*/k8s.io/*", "k8s.io", "*/k8s.io"} {
		dirs, _ := filepath.Glob(filepath.Join(cgroupRoot, pattern))
		for _, dir := range dirs {
			_ = syscall.Rmdir(dir)
		}
	}
}
