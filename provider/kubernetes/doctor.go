package kubernetes

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/apierr"
	"github.com/podscale/podscale/provider/kubernetes/internal/apply"
	"github.com/podscale/podscale/provider/kubernetes/internal/podshape"
)

func (p *podProvider) Diagnose(ctx context.Context, spec provider.Spec) (provider.Diagnosis, error) {
	var diagnosis provider.Diagnosis
	d := p.design(spec)
	if err := podshape.Err(d.problems); err != nil {
		return diagnosis, err
	}
	c, err := p.connect()
	if err != nil {
		return diagnosis, err
	}
	version, err := c.typed.Discovery().ServerVersion()
	if err != nil {
		return diagnosis, apierr.Wrap(err, "asking for the server's version")
	}
	diagnosis.Checks = []provider.Check{{Name: "API server", OK: true, Detail: "Kubernetes " + version.GitVersion + ", namespace " + c.namespace}}
	if err := c.resolve(ctx, d); errors.Is(err, provider.ErrNotFound) {
		diagnosis.Checks = append(diagnosis.Checks, provider.Check{Name: "kinds", Detail: err.Error()})
	} else if err != nil {
		return diagnosis, err
	}
	required, clusterWide, optional := d.userRules()
	var roles []string
	for _, scope := range []struct {
		kind, namespace    string
		required, optional []rbacv1.PolicyRule
	}{{"Role", c.namespace, required, optional}, {"ClusterRole", "", clusterWide, nil}} {
		rules, lacking := slices.Concat(scope.required, scope.optional), false
		for i, r := range rules {
			missing, err := c.missingVerbs(ctx, scope.namespace, r)
			if err != nil {
				return diagnosis, err
			}
			check := provider.Check{Name: r.Resources[0], OK: len(missing) == 0, Detail: strings.Join(r.Verbs, ", "), Optional: i >= len(scope.required)}
			if !check.OK {
				check.Detail, lacking = "missing: "+strings.Join(missing, ", "), true
			}
			diagnosis.Checks = append(diagnosis.Checks, check)
		}
		if lacking {
			role := apply.From(&rbacv1.Role{ObjectMeta: metav1.ObjectMeta{Name: "podscale-user", Namespace: scope.namespace}, Rules: rules})
			role.SetKind(scope.kind)
			text, _ := yaml.Marshal(role.Object)
			roles = append(roles, string(text))
		}
	}
	diagnosis.Remedy = strings.Join(roles, "---\n")
	return diagnosis, nil
}

func (c *connection) missingVerbs(ctx context.Context, namespace string, r rbacv1.PolicyRule) ([]string, error) {
	var missing []string
	name := cmp.Or(r.ResourceNames...)
	resource, subresource, _ := strings.Cut(r.Resources[0], "/")
	for _, verb := range r.Verbs {
		review, err := c.typed.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx, &authorizationv1.SelfSubjectAccessReview{
			Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &authorizationv1.ResourceAttributes{
				Namespace: namespace, Name: name, Verb: verb, Group: r.APIGroups[0], Resource: resource, Subresource: subresource,
			}},
		}, metav1.CreateOptions{})
		if err != nil {
			return nil, apierr.Wrap(err, "checking the right to %s %s", verb, r.Resources[0])
		}
		if !review.Status.Allowed {
			missing = append(missing, verb)
		}
	}
	return missing, nil
}
