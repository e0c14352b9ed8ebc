package settings

import (
	_ "embed" // This allows the go:embed directive.
	"strings"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	nodev1 "k8s.io/api/node/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	resourcev1 "k8s.io/api/resource/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
)

// checkedTypes has the Go types against which manifests are checked offline: the stable versions of the groups that
// belong in a cluster file. Each version adds to the size of the plugin, so the API server alone checks the others.
var checkedTypes = sync.OnceValue(func() *runtime.Scheme {
	groups := runtime.NewSchemeBuilder(
		appsv1.AddToScheme,
		autoscalingv1.AddToScheme,
		autoscalingv2.AddToScheme,
		batchv1.AddToScheme,
		coordinationv1.AddToScheme,
		corev1.AddToScheme,
		discoveryv1.AddToScheme,
		networkingv1.AddToScheme,
		nodev1.AddToScheme,
		policyv1.AddToScheme,
		rbacv1.AddToScheme,
		resourcev1.AddToScheme,
		schedulingv1.AddToScheme,
		storagev1.AddToScheme,
	)
	scheme := runtime.NewScheme()
	utilruntime.Must(groups.AddToScheme(scheme))
	return scheme
})

// builtinTable has a line for each group of client-go's scheme: its name, a colon, and the kinds of all its versions.
//
//go:embed builtin.txt
var builtinTable string

// builtinKinds returns the names of Kubernetes' own kinds by group, including those that checkedTypes lacks.
var builtinKinds = sync.OnceValue(func() map[string][]string {
	groups := map[string][]string{}
	for line := range strings.Lines(builtinTable) {
		group, kinds, _ := strings.Cut(line, ":")
		groups[group] = strings.Fields(kinds)
	}
	return groups
})
