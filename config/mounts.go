package config

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/podscale/podscale/internal/document"
	"github.com/podscale/podscale/internal/form"
	"github.com/podscale/podscale/internal/rsync"
)

// FileMount is one entry of file_mounts.
type FileMount struct {
	// Remote is the path on each node. It may begin with ~.
	Remote string
	// Local is the path on this machine, as written. See [Cluster.LocalPath].
	Local string
}

func (r *reader) readFileMounts(f form.File) {
	r.MountExcludes = f.Exclude
	r.MountFilters = f.FilterFiles
	for key := range document.Entries(document.Get(r.root, "file_mounts")) {
		if key.Value == "" || f.FileMounts[key.Value] == "" {
			r.fail([]string{"file_mounts", key.Value}, "needs a path on the nodes and a path on this machine")
		}
		r.FileMounts = append(r.FileMounts, FileMount{Remote: key.Value, Local: f.FileMounts[key.Value]})
	}
}

// checkMountPatterns refuses each item of rsync_exclude and rsync_filter that cannot be honoured.
func (r *reader) checkMountPatterns() {
	checkItems := func(key string, check func(string) error) {
		for i, item := range document.Items(document.Get(r.root, key)) {
			if err := check(item.Value); err != nil {
				r.fail([]string{key, strconv.Itoa(i)}, "%v", err)
			}
		}
	}
	checkItems("rsync_exclude", rsync.CheckExclude)
	checkItems("rsync_filter", rsync.CheckFilterFile)
}

// LocalPath resolves a mount's path on this machine, and expands a leading ~. It looks for a relative path in the
// working directory first, as Ray does, and then in the cluster file's folder.
func (c *Cluster) LocalPath(mount FileMount) string {
	if rest, ok := strings.CutPrefix(mount.Local+"/", "~/"); ok {
		home, _ := os.UserHomeDir()
		return filepath.Join(home, rest)
	}
	if _, err := os.Stat(mount.Local); err == nil || filepath.IsAbs(mount.Local) {
		return mount.Local
	}
	return filepath.Join(filepath.Dir(c.Path), mount.Local)
}
