package podshape

import (
	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/settings"
)

// Object is [settings.Object].
type Object = settings.Object

// The kinds of companion.
const (
	KindDeployment = settings.KindDeployment
	KindJob        = settings.KindJob
)

// Connection calls [settings.Connection].
func Connection(text []byte) (namespace, context, kubeconfig string) {
	return settings.Connection(text)
}

// Err calls [settings.Err].
func Err(problems []provider.Problem) error { return settings.Err(problems) }
