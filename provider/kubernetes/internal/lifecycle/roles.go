package lifecycle

import (
	"context"
	"errors"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/apply"
	"github.com/podscale/podscale/provider/kubernetes/internal/desired"
	"github.com/podscale/podscale/provider/kubernetes/internal/kube"
	"github.com/podscale/podscale/provider/kubernetes/internal/store"
)

// Kubernetes lets a user write a role only with all of its rights or with `escalate`, and bind a role only with all of
// its rights or with `bind`. `up` and `doctor` both leave that judgement to a dry run, so that they agree.

// checkBindingAhead judges a binding whose dry run failed with notFound. The API server answers so if the user has no
// `bind` and the role does not exist. Once the real run has created the role, the user will need all of its rights.
func (b *bootstrap) checkBindingAhead(ctx context.Context, binding *apply.Object, notFound error) error {
	role := desired.BoundRole(binding, b.objects)
	if role == nil {
		return notFound
	}
	namespace := binding.GetNamespace()
	escalate := desired.RuleOnRole("escalate", role.Kind.Name, role.GetName())
	missing, err := missingVerbs(ctx, b.client, role.GetNamespace(), escalate)
	if err != nil || len(missing) > 0 {
		return err // Without `escalate`, the dry run of the role itself asks for all of its rights.
	}
	for _, rule := range desired.RulesOf(role) {
		missing, err := missingVerbs(ctx, b.client, namespace, rule)
		if err != nil {
			return err
		}
		if len(missing) > 0 {
			return provider.Errorf(provider.ErrDenied,
				"applying %s: you need the right to bind %s, or all of its rights, and lack %s on %s",
				binding.Kind.Describe(binding.GetName()), role.Kind.Describe(role.GetName()),
				strings.Join(missing, ", "), rule.Resources[0])
		}
	}
	return nil
}

// roleVerdict is what a dry run says about a cluster's roles and bindings.
type roleVerdict struct {
	// checks has a failed check for each of them that would stop `up`.
	checks []provider.Check
	// accepted is true if the API server accepted them all, whether or not the user has the rights that they grant.
	accepted bool
	// namespaced and clusterWide are further rights with which the refused ones would be accepted.
	namespaced, clusterWide []rbacv1.PolicyRule
}

// tryRoles submits a cluster's roles and bindings in the same dry run as `up` does.
func tryRoles(ctx context.Context, client *kube.Client, state *desired.State) (roleVerdict, error) {
	verdict := roleVerdict{accepted: true}
	objects := slices.DeleteFunc(state.Objects(desired.Secrets{}), func(o *apply.Object) bool {
		return o.Kind.Group != rbacv1.GroupName
	})
	if len(objects) == 0 {
		return verdict, nil
	}
	exists, err := namespaceExists(ctx, client)
	if err != nil {
		return verdict, err
	}
	record, err := store.GetRecord(ctx, client)
	if err != nil {
		record = &corev1.ConfigMap{} // Another check reports a missing right to read it.
	}
	b := &bootstrap{client: client, namespaceExists: exists, record: record, objects: objects}
	b.setKnownOwners(objects)
	for _, object := range objects {
		_, err := b.try(ctx, object, false, nil)
		if errors.Is(err, provider.ErrUnavailable) {
			return verdict, err
		}
		verdict.accepted = verdict.accepted && err == nil
		if err != nil && !b.isHarmless(err, object, false) {
			verdict.addRefusal(object, desired.RulesToWrite(object, objects), err)
		}
	}
	return verdict, nil
}

func (v *roleVerdict) addRefusal(object *apply.Object, remedy []rbacv1.PolicyRule, err error) {
	// The API server's message has a line for each right that the user lacks.
	detail := strings.Join(strings.Fields(err.Error()), " ")
	v.checks = append(v.checks, provider.Check{Name: object.Kind.Describe(object.GetName()), Detail: detail})
	if object.Kind.ClusterWide {
		v.clusterWide = append(v.clusterWide, remedy...)
	} else {
		v.namespaced = append(v.namespaced, remedy...)
	}
}
