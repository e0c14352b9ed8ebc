package spec

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"

	"github.com/podscale/podscale/autoscaler/internal/record"
	"github.com/podscale/podscale/provider"
)

// healthPort is where an autoscaler inside the cluster serves its health and metrics.
const healthPort = 8080

// Detached says how an autoscaler runs inside the cluster. Its fields are those of [provider.Autoscaler].
type Detached struct {
	Image    string
	Programs []provider.Programs
}

// ForRecord returns the [record.Record.AutoscalerImage] for d, which may be nil.
func (d *Detached) ForRecord() string {
	if d == nil {
		return ""
	}
	return cmp.Or(d.Image, record.StoredPrograms)
}

// BootstrapSpec returns the whole cluster, as its provider sets it up. Unless detached is nil, it includes an
// autoscaler that runs inside the cluster. It fails if the file is too large to store.
func (c *Cluster) BootstrapSpec(detached *Detached) (provider.Spec, error) {
	firstRecord, err := record.New(c.File.Text, c.Files, detached.ForRecord())
	if err != nil {
		return provider.Spec{}, err
	}
	spec := c.NodeSpec()
	spec.Record = firstRecord
	spec.Files = c.archive
	if detached == nil {
		return spec, nil
	}
	if detached.Image == "" && !c.Unattended {
		return provider.Spec{}, provider.Errorf(provider.ErrInvalid, "with this provider a detached autoscaler needs "+
			"an image: name it with --autoscaler-image or the file's autoscaler_image")
	}
	head := c.HeadType()
	spec.Autoscaler = &provider.Autoscaler{
		Image:       detached.Image,
		Programs:    detached.Programs,
		HealthPort:  healthPort,
		Exec:        head != nil && head.Start.NeedsExec,
		EndsCluster: c.File.EndsByItself(),
		Args: []string{
			"autoscale",
			"--provider=" + c.File.ProviderType,
			"--log-format=json",
			fmt.Sprintf("--metrics-address=:%d", healthPort),
			"--name=" + c.File.Name,
		},
	}
	return spec, nil
}

// SourceSpec returns the spec of an autoscaler that brings the cluster up by itself.
func (c *Cluster) SourceSpec(image string, restartHead bool) (provider.Spec, error) {
	if !c.Unattended {
		return provider.Spec{}, provider.Errorf(provider.ErrUnsupported,
			"this provider cannot run an autoscaler that brings its cluster up")
	}
	spec, err := c.BootstrapSpec(&Detached{Image: image})
	if err != nil {
		return provider.Spec{}, err
	}
	autoscaler := spec.Autoscaler
	autoscaler.Source = c.File.Text
	// The digest also makes a changed source start a new pod.
	autoscaler.Args = append(autoscaler.Args, "--source-digest="+SourceDigest(c.File.Text, c.archive))
	if restartHead {
		autoscaler.Args = append(autoscaler.Args, "--restart-head")
	}
	return spec, nil
}

// SourceDigest identifies a cluster file together with its packed mounts.
func SourceDigest(text, archive []byte) string {
	digest := sha256.Sum256(fmt.Appendf(nil, "%d:%s%s", len(text), text, archive))
	return hex.EncodeToString(digest[:12])
}
