package lifecycle

import (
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
	"github.com/podscale/podscale/provider/kubernetes/internal/kube"
)

// Diagnose implements [provider.Lifecycle].
func (m *Manager) Diagnose(ctx context.Context, spec provider.Spec) (provider.Diagnosis, error) {
	var diagnosis provider.Diagnosis
	state, err := m.builder.Build(spec)
	if err != nil {
		return diagnosis, err
	}
	client, err := m.connector.ForNamespace()
	if err != nil {
		return diagnosis, err
	}
	version, err := client.Typed.ServerVersion(ctx)
	if err != nil {
		return diagnosis, apierr.Wrap(err, "asking for the server's version")
	}
	diagnosis.Checks = []provider.Check{{
		Name:   "API server",
		OK:     true,
		Detail: "Kubernetes " + version.GitVersion + ", namespace " + client.Namespace,
	}}

	err = discoverKinds(ctx, client, state)
	if errors.Is(err, provider.ErrNotFound) {
		diagnosis.Checks = append(diagnosis.Checks, provider.Check{Name: "kinds", Detail: err.Error()})
	} else if err != nil {
		return diagnosis, err
	}

	// A bootstrap would leave an optional token out of the autoscaler's Role, if the user has no right to it.
	state.TokenRefused, err = tokenRefused(ctx, client, state, false)
	if err != nil {
		return diagnosis, err
	}
	state.Ungrantable = ungrantable(ctx, client, state)
	verdict, err := tryRoles(ctx, client, state)
	if err != nil {
		return diagnosis, err
	}
	rules := state.UserRules()
	if verdict.accepted {
		rules.Optional = append(rules.Optional, rules.Granted...)
	} else {
		rules.Required = slices.Concat(rules.Required, rules.Granted, verdict.namespaced)
		rules.ClusterWide = append(rules.ClusterWide, verdict.clusterWide...)
	}
	var remedies []string
	for _, role := range []userRole{
		{kind: "Role", namespace: client.Namespace, required: rules.Required, optional: rules.Optional},
		{kind: "ClusterRole", required: rules.ClusterWide},
	} {
		checks, err := role.check(ctx, client)
		diagnosis.Checks = append(diagnosis.Checks, checks...)
		if err != nil {
			return diagnosis, err
		}
		if slices.ContainsFunc(checks, func(check provider.Check) bool { return !check.OK }) {
			remedies = append(remedies, role.manifest())
		}
	}
	diagnosis.Checks = append(diagnosis.Checks, verdict.checks...)
	diagnosis.Remedy = strings.Join(remedies, "---\n")
	return diagnosis, nil
}

// userRole is a Role or a ClusterRole with the rights that a user needs.
type userRole struct {
	kind, namespace    string
	required, optional []rbacv1.PolicyRule
}

func (r userRole) rules() []rbacv1.PolicyRule { return slices.Concat(r.required, r.optional) }

// check returns one check for each rule. Together with an error, it returns the checks that it has done so far.
func (r userRole) check(ctx context.Context, client *kube.Client) ([]provider.Check, error) {
	var checks []provider.Check
	for i, rule := range r.rules() {
		missing, err := missingVerbs(ctx, client, r.namespace, rule)
		if err != nil {
			return checks, err
		}
		check := provider.Check{
			Name:     rule.Resources[0],
			OK:       len(missing) == 0,
			Detail:   strings.Join(rule.Verbs, ", "),
			Optional: i >= len(r.required),
		}
		if !check.OK {
			check.Detail = "missing: " + strings.Join(missing, ", ")
		}
		checks = append(checks, check)
	}
	return checks, nil
}

// manifest returns the role as YAML, for an administrator to apply.
func (r userRole) manifest() string {
	role := apply.From(&rbacv1.Role{
		ObjectMeta: metav1.ObjectMeta{Name: "podscale-user", Namespace: r.namespace},
		Rules:      r.rules(),
	})
	role.SetKind(r.kind)
	text, _ := yaml.Marshal(role.Object)
	return string(text)
}

// missingVerbs asks the API server which of a rule's verbs the user is not allowed, on any of the objects it names.
func missingVerbs(
	ctx context.Context, client *kube.Client, namespace string, rule rbacv1.PolicyRule,
) ([]string, error) {
	resourceName, subresource, _ := strings.Cut(rule.Resources[0], "/")
	objectNames := rule.ResourceNames
	if len(objectNames) == 0 {
		objectNames = []string{""}
	}
	var missing []string
	for _, verb := range rule.Verbs {
		for _, name := range objectNames {
			question := &authorizationv1.SelfSubjectAccessReview{}
			question.Spec.ResourceAttributes = &authorizationv1.ResourceAttributes{
				Namespace:   namespace,
				Name:        name,
				Verb:        verb,
				Group:       rule.APIGroups[0],
				Resource:    resourceName,
				Subresource: subresource,
			}
			answer, err := client.Typed.ReviewAccess(ctx, question)
			if err != nil {
				return nil, apierr.Wrap(err, "checking the right to %s %s", verb, rule.Resources[0])
			}
			if !answer.Status.Allowed {
				missing = append(missing, verb)
				break
			}
		}
	}
	return missing, nil
}
