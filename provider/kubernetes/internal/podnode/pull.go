package podnode

import (
	"fmt"
	"regexp"

	corev1 "k8s.io/api/core/v1"

	"github.com/podscale/podscale/provider"
)

var (
	// missingImage matches what registries and container runtimes say of an image that does not exist, or not for the
	// machine's platform. The kubelet has no reason of its own for that.
	missingImage = regexp.MustCompile(`(?i)not found|(manifest|name)[ _]unknown|does not exist|` +
		`no match for platform|no matching manifest|no image found in|invalid reference format`)
	// missingPart matches the failures that say "not found" of a layer or a host, although the image may exist.
	missingPart = regexp.MustCompile(`(?i)content digest|content descriptor|extract layer|host not found`)
)

// pullFault describes a failed pull. Most failures can pass, such as a registry's or the kubelet's limit on pulls.
func pullFault(image string, waiting *corev1.ContainerStateWaiting) *provider.Fault {
	fault := newFault(provider.ImagePull, fmt.Sprintf("image %q: %s", image, waiting.Reason), waiting.Message)
	switch waiting.Reason {
	case "InvalidImageName", "ErrImageNeverPull", "SignatureValidationFailed":
	default:
		fault.Retrying = !missingImage.MatchString(waiting.Message) || missingPart.MatchString(waiting.Message)
	}
	return fault
}
