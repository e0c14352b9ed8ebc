package kuberay

import (
	"context"
	"errors"
	"fmt"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/desired"
	"github.com/podscale/podscale/provider/kubernetes/internal/names"
	"github.com/podscale/podscale/provider/kubernetes/internal/podshape"
	"github.com/podscale/podscale/provider/kubernetes/internal/raycluster"
)

// updateTemplates replaces the pod templates that podscale wrote and that are out of date, and reports whether there
// were any. The templates of an adopted RayCluster carry no hash, and are left alone.
func (b *Backend) updateTemplates(
	ctx context.Context, state *desired.State, mayWrite func(context.Context) error,
) (changed bool, err error) {
	err = b.edit(ctx, func(edit *raycluster.Edit) error {
		for i, template := range state.Spec.Templates {
			group := &edit.Spec.Head
			path := "/spec/headGroupSpec/template"
			if template.Role != provider.Head {
				index := edit.Find(template.Type)
				if index < 0 {
					continue // The first Create of this node type adds its group.
				}
				group = &edit.Spec.Groups[index]
				path = fmt.Sprintf("/spec/workerGroupSpecs/%d/template", index)
			}
			podTemplate, hash := raycluster.Template(state.Blueprints[i].Pod, template.Type)
			if written := group.Template.Annotations[names.AnnotationTemplate]; written != "" && written != hash {
				edit.Set(path, podTemplate)
				changed = true
			}
		}
		if changed {
			return mayWrite(ctx)
		}
		return nil
	})
	return changed, err
}

// awaitHead waits for the operator to create the head's pod, and then creates the head's attachments.
// blueprint is nil if the spec has no head.
func (b *Backend) awaitHead(ctx context.Context, blueprint *podshape.Blueprint) error {
	if err := b.awaitPods(ctx, raycluster.HeadGroup); err != nil {
		return err
	}
	heads, err := b.List(ctx, provider.Filter{Tags: map[string]string{provider.TagRole: string(provider.Head)}})
	if err != nil || len(heads) == 0 {
		return err
	}
	head := &heads[0]
	if raycluster.IsPlaceholder(*head) && head.Fault != nil {
		return errors.New("there is no head: " + head.Fault.Message)
	}
	if blueprint == nil || len(blueprint.Attachments(head.ID)) == 0 {
		return nil
	}
	return b.tagAndAttach(ctx, blueprint, head, map[string]string{})
}
