package machine

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
)

const cgroupRoot = "/sys/fs/cgroup"

// shareCgroups counts this sandbox among the machine's. Only the last to leave clears up,
// since the cgroup of another's container is empty too while that container starts.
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
		if syscall.Flock(int(root.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) == nil {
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
