package spec

import (
	"strings"

	"github.com/podscale/podscale/autoscaler/internal/framework"
	"github.com/podscale/podscale/config"
	"github.com/podscale/podscale/provider"
)

// asOffered returns a shape with the resources by which nodes are planned and started. It must not reach a revision.
func asOffered(shape provider.Shape) provider.Shape {
	if len(shape.Offered) > 0 {
		shape.Resources = shape.Offered
	}
	return shape
}

// checkDeviceClaims warns of a node type that claims devices, and offers nothing but CPUs and memory.
func checkDeviceClaims(file *config.Cluster, t config.NodeType, shape provider.Shape) []config.Problem {
	devices := framework.Resources(t, shape)
	delete(devices, "CPU")
	delete(devices, "memory")
	if len(shape.DeviceClaims) == 0 || len(devices) > 0 {
		return nil
	}
	return []config.Problem{framework.Locate(file, provider.Problem{
		NodeType: t.Name,
		Warning:  true,
		Message: "podscale cannot tell which devices its resourceClaims (" + strings.Join(shape.DeviceClaims, ", ") +
			") bring, so it offers none; say so in the type's resources, such as {GPU: 1}, or {GPU: 0} for none",
	})}
}
