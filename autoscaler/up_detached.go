package autoscaler

import (
	"cmp"

	"github.com/podscale/podscale/autoscaler/internal/record"
	"github.com/podscale/podscale/autoscaler/internal/spec"
)

// chooseDetached returns the autoscaler that is to run inside the cluster, or nil for none.
func (a *upAttempt) chooseDetached(cluster *spec.Cluster) (*spec.Detached, error) {
	wasDetached := a.before.AutoscalerImage != "" || a.before.Notes.Runner == record.FromPrograms
	switch {
	case a.options.Autoscale && wasDetached: // A plain `up` leaves a detached autoscaler in place.
		return &spec.Detached{Image: cmp.Or(a.options.AutoscalerImage, a.before.AutoscalerImage)}, nil
	case !a.options.Detach:
		return nil, nil
	}
	image := cmp.Or(a.options.AutoscalerImage, cluster.File.AutoscalerImage, a.rememberedImage())
	if image != "" || !cluster.Unattended {
		return &spec.Detached{Image: image}, nil
	}
	programs, err := a.options.programs()
	return &spec.Detached{Programs: programs}, err
}

// rememberedImage returns the image of an earlier --autoscaler-image. One that the earlier file named has left the file.
func (a *upAttempt) rememberedImage() string {
	if old, _ := a.loader.ParseRecord(a.before); old != nil && old.AutoscalerImage == a.before.AutoscalerImage {
		return ""
	}
	return a.before.AutoscalerImage
}

// storeRunner writes into a record how its autoscaler is run.
func (a *upAttempt) storeRunner(r *record.Record) {
	r.AutoscalerImage = a.detached.ImageName()
	r.Notes.Source = a.options.source
	switch {
	case a.options.source != "":
		r.Notes.Runner = record.FromSource
	case a.detached != nil && a.detached.Image == "":
		r.Notes.Runner = record.FromPrograms
	default:
		r.Notes.Runner = ""
	}
}
