// Package nodefilter applies a [provider.Filter] for the providers in memory, whose nodes have no pods.
package nodefilter

import (
	"cmp"

	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/podscale/podscale/provider"
)

// Compile returns a function that reports whether a node matches a filter.
func Compile(filter provider.Filter) (func(provider.Node) bool, error) {
	byTag := labels.ValidatedSetSelector(filter.Tags)
	byLabel, labelErr := labels.Parse(filter.LabelSelector)
	byField, fieldErr := fields.ParseSelector(filter.FieldSelector)
	if err := cmp.Or(labelErr, fieldErr); err != nil {
		return nil, provider.Errorf(provider.ErrInvalid, "%w", err)
	}
	for _, term := range byField.Requirements() {
		if !fieldsOf(provider.Node{}).Has(term.Field) {
			return nil, provider.Errorf(provider.ErrInvalid, "nodes cannot be selected by %q", term.Field)
		}
	}
	return func(node provider.Node) bool {
		tags := labels.Set(node.Tags)
		hasFields := byField.Empty() || byField.Matches(fieldsOf(node))
		return (filter.All || node.Alive()) && byTag.Matches(tags) && byLabel.Matches(tags) && hasFields
	}, nil
}

// fieldsOf returns the pod fields by which a field selector can select a node.
func fieldsOf(node provider.Node) fields.Set {
	phase := "Running"
	if node.State == provider.Pending {
		phase = "Pending"
	}
	return fields.Set{
		"metadata.name": node.ID,
		"spec.nodeName": node.Machine,
		"status.phase":  phase,
		"status.podIP":  node.InternalIP,
	}
}
