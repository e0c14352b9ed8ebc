// Package desired computes the objects and RBAC rules that a cluster should have. It never contacts the API server.
package desired

import (
	"bytes"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/apply"
	"github.com/podscale/podscale/provider/kubernetes/internal/names"
	"github.com/podscale/podscale/provider/kubernetes/internal/podshape"
	"github.com/podscale/podscale/provider/kubernetes/internal/settings"
)

// Builder turns specs into the desired state of one cluster.
type Builder struct {
	Cluster   names.Cluster
	Namespace string
	// DefaultSettings is the provider block that the provider was opened with. It is used if a call brings none.
	DefaultSettings []byte
}

func (b Builder) shaper(block []byte) (*podshape.Shaper, []provider.Problem) {
	if block == nil {
		block = b.DefaultSettings
	}
	return podshape.NewShaper(b.Cluster, b.Namespace, block)
}

// Build returns the desired state for a spec, or [provider.ErrInvalid] if the spec has mistakes.
func (b Builder) Build(spec provider.Spec) (*State, error) {
	state, problems := b.build(spec)
	if err := settings.Err(problems); err != nil {
		return nil, err
	}
	return state, nil
}

// build leaves a nil blueprint in the state for each template that has a mistake.
func (b Builder) build(spec provider.Spec) (*State, []provider.Problem) {
	shaper, problems := b.shaper(spec.Settings)
	state := &State{
		Spec:        spec,
		Shaper:      shaper,
		Mode:        ModeFor(b.Cluster, shaper.ObjectName()),
		ServedKinds: map[schema.GroupVersionKind]apply.Kind{},
	}
	var nodeTypes []string
	for _, template := range spec.Templates {
		blueprint, templateProblems := shaper.Blueprint(template)
		problems = append(problems, templateProblems...)
		if blueprint != nil {
			problems = append(problems, state.Mode.checkTemplate(template, blueprint)...)
		}
		state.Blueprints = append(state.Blueprints, blueprint)
		nodeTypes = append(nodeTypes, template.Type)
	}
	problems = append(problems, state.completeOwnHeadService()...)
	problems = append(problems, state.completeOwnServedService()...)
	problems = append(problems, shaper.LockRedis(redisOf(spec))...)
	shaper.ConnectCompanions(spec.Client)
	problems = append(problems, state.choosePrograms()...)
	problems = append(problems, state.shapeAutoscaler()...)
	problems = append(problems, state.shapeDriver()...)
	problems = append(problems, state.checkPolicy()...)
	return state, append(problems, shaper.CheckTypes(nodeTypes, state.hasHead())...)
}

// Blueprint shapes the node type of a create request.
func (b Builder) Blueprint(request provider.CreateRequest) (*podshape.Blueprint, error) {
	shaper, settingsProblems := b.shaper(request.Settings)
	blueprint, templateProblems := shaper.Blueprint(request.Template)
	return blueprint, settings.Err(slices.Concat(settingsProblems, templateProblems))
}

// Driver shapes the pod of a job's driver.
func (b Builder) Driver(driver provider.DriverRef, template provider.DriverTemplate) (*corev1.Pod, error) {
	shaper, settingsProblems := b.shaper(template.Settings)
	pod, problems := shaper.Driver(driver, template)
	err := settings.Err(slices.Concat(settingsProblems, problems))
	if err == nil && pod == nil {
		err = provider.Errorf(provider.ErrInvalid, "node type %s has a mistake in its node_config", template.Type)
	}
	return pod, err
}

// DefaultMode returns the mode that the default settings ask for.
func (b Builder) DefaultMode() Mode {
	shaper, _ := b.shaper(nil)
	return ModeFor(b.Cluster, shaper.ObjectName())
}

// MayHaveRestorableObjects reports whether a spec declares anything that [State.RestorableObjects] could
// return. It is cheaper than building the state.
func (b Builder) MayHaveRestorableObjects(spec provider.Spec) bool {
	shaper, _ := b.shaper(spec.Settings)
	return len(shaper.Objects) > 0 || len(shaper.Companions) > 0 || shaper.Settings.ExposeDashboard != nil ||
		spec.NetworkPolicy != nil || len(spec.Served) > 0
}

// Inspect implements [provider.Lifecycle].
func (b Builder) Inspect(_ context.Context, spec provider.Spec) (provider.Inspection, error) {
	state, problems := b.build(spec)
	shapes := map[string]provider.Shape{}
	for i, blueprint := range state.Blueprints {
		if blueprint != nil {
			shapes[spec.Templates[i].Type] = blueprint.Shape
		}
	}
	return provider.Inspection{
		Shapes:     shapes,
		Problems:   problems,
		Object:     state.Mode.Object(),
		Unattended: true,
		RunsJobs:   true,
		Protects:   true,
		Gang:       state.Shaper.Settings.Gang,
	}, nil
}

// Render implements [provider.Lifecycle].
func (b Builder) Render(_ context.Context, spec provider.Spec) ([]byte, error) {
	state, err := b.Build(spec)
	if err != nil {
		return nil, err
	}
	var bodies []map[string]any
	var objects []*apply.Object
	if state.hasSource() { // The namespace is left out, since deleting these objects must not delete it.
		objects, err = state.sourceObjects()
	} else {
		bodies = []map[string]any{
			{"apiVersion": "v1", "kind": "Namespace", "metadata": map[string]any{"name": b.Namespace}},
		}
		objects = slices.Concat(state.Objects(placeholders()), state.NodeSamples())
	}
	if err != nil {
		return nil, err
	}
	for _, object := range objects {
		bodies = append(bodies, object.Object)
	}
	var stream bytes.Buffer
	for _, body := range bodies {
		text, err := yaml.Marshal(body)
		if err != nil {
			return nil, err
		}
		stream.WriteString("---\n")
		stream.Write(text)
	}
	return stream.Bytes(), nil
}
