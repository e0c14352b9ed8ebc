package autoscaler

import (
	"context"

	"github.com/podscale/podscale/autoscaler/internal/record"
	"github.com/podscale/podscale/config"
)

// StoredFile is the cluster file that the last Up has stored.
type StoredFile struct {
	Cluster string `json:"cluster"`
	// Text is the file as it was written. If that would give the cluster another name, it is the file in podscale's own
	// format, with the name spelled out.
	Text string `json:"text"`
	// LocalPaths are the sources of the file mounts, on the machine that ran Up.
	LocalPaths []string `json:"localPaths,omitempty"`
	// MaxWorkers has the most workers that the file allows each of its worker types, whatever scale calls have set.
	MaxWorkers map[string]int `json:"maxWorkers,omitempty"`
}

// StoredFile returns the file that the cluster runs from, in a form with which Up finds the same cluster.
func (c *Cluster) StoredFile(ctx context.Context) (StoredFile, error) {
	r, err := record.Read(ctx, c.provider)
	if err != nil {
		return StoredFile{}, c.withEnding(ctx, err)
	}
	stored := StoredFile{Cluster: c.name, Text: r.File}
	file, err := c.loader.ParseRecord(r)
	if err != nil { // The user needs the text all the more, to correct it.
		c.log.Warnf("this podscale does not accept the stored file: %v", err)
		return stored, nil
	}
	for _, mount := range file.FileMounts {
		stored.LocalPaths = append(stored.LocalPaths, mount.Local)
	}
	stored.MaxWorkers = map[string]int{}
	for _, t := range file.NodeTypes {
		if t.Name != file.HeadType {
			stored.MaxWorkers[t.Name] = min(t.MaxWorkers, file.MaxWorkers)
		}
	}
	if namesItself(file) {
		return stored, nil
	}
	file.FileMounts = nil // Converted would look for these on this machine, and rewrite their paths.
	converted, err := file.Converted()
	stored.Text = string(converted)
	return stored, err
}

// namesItself reports whether a file's text alone gives the cluster's name, with no path and no override.
func namesItself(file *config.Cluster) bool {
	alone, err := config.Parse("", file.Text, config.Options{Stored: true})
	return err == nil && alone.Name == file.Name
}
