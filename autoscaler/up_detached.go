package autoscaler

import (
	"cmp"

	"github.com/podscale/podscale/autoscaler/internal/record"
	"github.com/podscale/podscale/autoscaler/internal/spec"
)

// chooseDetached returns the autoscaler that is to run inside the cluster, or nil for none.
func (a *upAttempt) chooseDetached(cluster *spec.Cluster) (*spec.Detached, error) {
	switch {
	case a.options.Autoscale && a.before.AutoscalerImage != "": // A plain `up` leaves a detached autoscaler in place.
		return &spec.Detached{Image: cmp.Or(a.options.AutoscalerImage, a.earlierImage())}, nil
	case !a.options.Detach:
		return nil, nil
	}
	image := cmp.Or(a.options.AutoscalerImage, cluster.File.AutoscalerImage)
	if image == "" && a.wasImageGivenByFlag() {
		image = a.earlierImage()
		a.log.Warnf("the autoscaler keeps the image %s of an earlier --autoscaler-image; "+
			"to run this podscale instead, first remove it with `podscale up --no-autoscale`", image)
	}
	if image != "" || !cluster.Unattended {
		return &spec.Detached{Image: image}, nil
	}
	programs, err := a.options.programs()
	return &spec.Detached{Programs: programs}, err
}

// earlierImage returns the image that the cluster's autoscaler has had so far, or "".
func (a *upAttempt) earlierImage() string {
	if a.before.AutoscalerImage == record.StoredPrograms {
		return ""
	}
	return a.before.AutoscalerImage
}

// wasImageGivenByFlag tells an image that is to be remembered from one that has just left the file.
func (a *upAttempt) wasImageGivenByFlag() bool {
	if a.earlierImage() == "" {
		return false
	}
	old, _ := a.loader.ParseRecord(a.before)
	return old == nil || old.AutoscalerImage != a.before.AutoscalerImage
}
