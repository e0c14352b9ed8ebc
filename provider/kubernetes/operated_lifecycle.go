package kubernetes

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/podscale/podscale/internal/pause"
	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/apierr"
	"github.com/podscale/podscale/provider/kubernetes/internal/apply"
	"github.com/podscale/podscale/provider/kubernetes/internal/custom"
	"github.com/podscale/podscale/provider/kubernetes/internal/names"
	"github.com/podscale/podscale/provider/kubernetes/internal/podnode"
	"github.com/podscale/podscale/provider/kubernetes/internal/podshape"
	"github.com/podscale/podscale/provider/kubernetes/internal/raycluster"
)

// annotationObject, on the record, names the RayCluster: a cluster that is opened by name has no settings to say so.
const annotationObject = provider.ReservedPrefix + "raycluster"

// objectName is the RayCluster that backs the cluster, or "". The settings count only until it is up: its file may have been edited since.
func (p *podProvider) objectName(ctx context.Context, c *connection) (string, error) {
	record, err := p.optionalRecord(ctx, c)
	if record != nil && record.Annotations[annotationKinds] != "" {
		return record.Annotations[annotationObject], nil
	}
	shaper, _ := p.shaper(nil)
	return shaper.ObjectName(), err
}

// rayCluster is the object to make if there is none. One that is there is adopted as it is.
func (d *design) rayCluster() *apply.Object {
	spec, groups := map[string]any{}, []any{}
	for i, t := range d.spec.Templates {
		if t.Role == provider.Head {
			template, _ := raycluster.Template(d.blueprints[i].Pod, t.Type)
			spec["headGroupSpec"] = map[string]any{"rayStartParams": map[string]any{}, "template": template}
		} else {
			groups = append(groups, raycluster.NewGroup(d.blueprints[i].Pod, t.Type, t.Hosts))
		}
	}
	spec["workerGroupSpecs"] = groups
	object := &apply.Object{Kind: apply.RayCluster, CreateOnly: true, Unstructured: &unstructured.Unstructured{Object: map[string]any{"spec": spec}}}
	object.SetGroupVersionKind(apply.RayCluster.GroupVersion().WithKind(apply.RayCluster.Name))
	object.SetName(d.ObjectName())
	object.SetNamespace(d.Namespace)
	podnode.SetTags(object, map[string]string{provider.TagCluster: string(d.Cluster), names.LabelComponent: componentFile})
	return object
}

// checkObject refuses, before any write, a cluster that cannot be backed by its object.
func (c *connection) checkObject(ctx context.Context, d *design, notes map[string]string) error {
	name := d.ObjectName()
	if was := notes[annotationObject]; notes[annotationKinds] != "" && was != name {
		return provider.Errorf(provider.ErrInvalid, "provider.object cannot change while cluster %s is up; take it down first", d.Cluster)
	} else if name == "" {
		return nil
	}
	if _, err := c.typed.Discovery().ServerResourcesForGroupVersion(apply.RayCluster.GroupVersion().String()); apierrors.IsNotFound(err) {
		return custom.NoCRD(apply.RayCluster.Name)
	}
	object, err := c.rayClusters().Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	} else if err != nil {
		return apierr.Wrap(err, "reading raycluster/%s", name)
	}
	cluster, err := raycluster.Read(object)
	if err != nil {
		return err
	}
	return cluster.CheckScalable()
}

// settleObject corrects the object's entry among changes if its templates were updated.
func (p *podProvider) settleObject(ctx context.Context, d *design, changes []provider.Change) error {
	if _, _, err := p.openCache(ctx); err != nil {
		return err
	} else if p.operated == nil {
		return provider.Errorf(provider.ErrInvalid, "provider.object must be among the settings that the provider is opened with")
	}
	changed, err := p.operated.settle(ctx, d)
	for i := range changes {
		if changed && changes[i].Kind == apply.RayCluster.Name {
			changes[i].Action = provider.Changed
		}
	}
	return err
}

// settle brings the templates of an object that podscale made up to date, and waits for the operator to make a head.
func (o *operated) settle(ctx context.Context, d *design) (changed bool, err error) {
	err = o.change(ctx, func(edit *raycluster.Edit) error {
		for i, t := range d.spec.Templates {
			group, path := &edit.Spec.Head, "/spec/headGroupSpec/template"
			if index := edit.Find(t.Type); t.Role != provider.Head && index < 0 {
				continue // its first create adds it
			} else if t.Role != provider.Head {
				group, path = &edit.Spec.Groups[index], fmt.Sprintf("/spec/workerGroupSpecs/%d/template", index)
			}
			template, digest := raycluster.Template(d.blueprints[i].Pod, t.Type)
			if written := group.Template.Annotations[names.AnnotationTemplate]; written != "" && written != digest {
				edit.Set(path, template)
				changed = true
			}
		}
		return nil
	})
	if err == nil {
		err = o.awaitPods(ctx, raycluster.HeadGroup)
	}
	if err != nil {
		return changed, err
	}
	heads, err := o.view(ctx, provider.Filter{Tags: map[string]string{provider.TagRole: string(provider.Head)}})
	switch {
	case err != nil || len(heads) == 0:
		return changed, err
	case heads[0].Tags[provider.TagUnmade] != "" && heads[0].Fault != nil:
		return changed, errors.New("there is no head: " + heads[0].Fault.Message)
	case d.head() >= 0 && len(d.blueprints[d.head()].Attachments(heads[0].ID)) > 0:
		err = o.equip(ctx, &batch{podProvider: o.podProvider, c: o.c, blueprint: d.blueprints[d.head()]}, &heads[0], map[string]string{})
	}
	return changed, err
}

// removeOperatorsPods hurries the pods of a RayCluster that is gone: garbage collection is slow. An adopted one keeps its pods.
func (s *sweep) removeOperatorsPods(ctx context.Context, name string) error {
	for {
		if _, err := s.c.rayClusters().Get(ctx, name, metav1.GetOptions{}); !apierrors.IsNotFound(err) {
			return apierr.Wrap(err, "reading raycluster/%s", name)
		}
		pods, err := s.c.applier.Matching(ctx, apply.Pod, raycluster.Selector(name))
		if err != nil || len(pods) == 0 {
			return err
		}
		if err := s.deleteEach(ctx, apply.Pod, pods); err != nil {
			return err
		}
		if !pause.For(ctx, 300*time.Millisecond) {
			return provider.Errorf(ctx.Err(), "%d pods of raycluster/%s have not gone yet", len(pods), name)
		}
	}
}

// checkOperable reports what a node type asks for that an operator's pod cannot have.
func checkOperable(t provider.Template, b *podshape.Blueprint) []provider.Problem {
	if b != nil && (len(b.Claims) > 0 || b.UsesPodName()) {
		return []provider.Problem{{NodeType: t.Type, Message: "with provider.object the operator names the pods, so they cannot have volume_claims or ${RAY_POD_NAME}; use an ephemeral volume"}}
	}
	return nil
}
