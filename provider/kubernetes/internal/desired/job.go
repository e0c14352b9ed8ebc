package desired

import (
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/apply"
	"github.com/podscale/podscale/provider/kubernetes/internal/names"
	"github.com/podscale/podscale/provider/kubernetes/internal/podshape"
)

// JobRules returns what an autoscaler needs, beyond its own Role, in order to run one job.
func JobRules(cluster names.Cluster, setup provider.JobSetup) []rbacv1.PolicyRule {
	job := names.Job(setup.JobRef)
	var logs []string
	for number := range setup.Attempts + 1 {
		logs = append(logs, job.Log(number))
	}
	return []rbacv1.PolicyRule{
		onlyNamed(kindRule(apply.ConfigMap, "get", "update"), job.Document(), cluster.Own(names.ComponentRecord)),
		onlyNamed(kindRule(apply.Secret, "get", "create", "patch"), logs...),
		onlyNamed(kindRule(apply.Secret, "get", "delete"), job.Inputs(0)),
		kindRule(apply.Pod, "get", "list", "watch", "create", "patch", "delete"),
		rule("", "pods/log", "get"),
	}
}

// jobKinds lists the kinds that a user writes in order to run a job.
func (s *State) jobKinds() []apply.Kind {
	if s.Spec.Job == nil {
		return nil
	}
	return []apply.Kind{apply.Secret, apply.Role, apply.RoleBinding}
}

// shapeDriver builds a sample of the driver's pod, if the spec has a job.
func (s *State) shapeDriver() (problems []provider.Problem) {
	if job := s.Spec.Job; job != nil && job.Driver.Type != "" {
		s.driverPod, problems = s.Shaper.Driver(provider.DriverRef{JobRef: job.JobRef, Attempt: 1}, job.Driver)
	}
	return problems
}

// DriverSamples returns a sample of the driver's pod, if the spec has a job. See [State.CompanionSamples].
func (s *State) DriverSamples() []*apply.Object {
	if s.driverPod == nil {
		return nil
	}
	return []*apply.Object{apply.From(s.driverPod)}
}

// podsLast moves the objects that start pods behind all others, the autoscaler included. However the bootstrap of a
// job's cluster is cut short, no pod then runs without an autoscaler that will end it.
func podsLast(objects []*apply.Object) []*apply.Object {
	rank := func(object *apply.Object) int {
		startsPods := slices.Contains([]string{
			"Pod", "Deployment", "ReplicaSet", "StatefulSet", "DaemonSet", "Job", "CronJob", "RayCluster",
		}, object.Kind.Name)
		if startsPods && object.GetLabels()[names.LabelComponent] != podshape.AutoscalerComponent {
			return 1
		}
		return 0
	}
	slices.SortStableFunc(objects, func(a, b *apply.Object) int { return rank(a) - rank(b) })
	return objects
}
