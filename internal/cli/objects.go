package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/podscale/podscale/autoscaler"
	"github.com/podscale/podscale/internal/cli/view"
	"github.com/podscale/podscale/internal/document"
	"github.com/podscale/podscale/provider"
)

type objectAction func(ctx context.Context, objects provider.Objects, args []string, options provider.ObjectOptions) error

func (a *app) objects() *cobra.Command {
	var selector, group string
	var replicas int
	list := a.objectVerb("list KIND", "List custom objects", "list rayclusters -l team=ml", false,
		func(ctx context.Context, objects provider.Objects, args []string, _ provider.ObjectOptions) error {
			found, err := objects.ListObjects(ctx, args[0], selector)
			if err != nil {
				return err
			}
			bodies := []json.RawMessage{}
			for _, object := range found {
				bodies = append(bodies, object.Body)
			}
			return a.print(bodies, func() string { return a.objectTable(found...) })
		})
	list.Flags().StringVarP(&selector, "selector", "l", "", "a label selector, as in kubectl")
	scale := a.objectVerb("scale KIND/NAME", "Set the replicas of a custom object, or of one of its groups", "scale raycluster/train --group gpu --replicas 4 --wait", true,
		onRef(func(ctx context.Context, objects provider.Objects, ref provider.ObjectRef, options provider.ObjectOptions) error {
			return a.printDone(objects.ScaleObject(ctx, ref, group, replicas, options), ref, provider.Changed)
		}))
	scale.Flags().StringVar(&group, "group", "", "the group of workers, if there are several")
	scale.Flags().IntVar(&replicas, "replicas", 0, "the number of replicas")
	_ = scale.MarkFlagRequired("replicas")
	return parent("objects", "Manage custom objects, such as a RayCluster", "  podscale objects list rayclusters", list, scale,
		a.objectVerb("apply FILE", "Make or update the objects in a file, or in - for standard input", "apply raycluster.yaml --wait", true, a.applyObjects),
		a.objectVerb("get KIND/NAME", "Show a custom object", "get raycluster/train -o yaml", false,
			onRef(func(ctx context.Context, objects provider.Objects, ref provider.ObjectRef, _ provider.ObjectOptions) error {
				object, err := objects.GetObject(ctx, ref)
				if err != nil {
					return err
				}
				return a.print(object.Body, func() string { return a.objectTable(object) })
			})),
		a.objectVerb("delete KIND/NAME", "Delete a custom object", "delete raycluster/train --wait", true,
			onRef(func(ctx context.Context, objects provider.Objects, ref provider.ObjectRef, options provider.ObjectOptions) error {
				return a.printDone(objects.DeleteObject(ctx, ref, options), ref, provider.Deleted)
			})))
}

func (a *app) objectVerb(use, short, example string, writes bool, do objectAction) *cobra.Command {
	var options provider.ObjectOptions
	var args []string
	command := &cobra.Command{Use: use, Short: short, Example: "  podscale objects " + example, Args: needs(1, 1)}
	run := func(ctx context.Context, cluster *autoscaler.Cluster, _ []string) error {
		return do(ctx, cluster.Provider(), args, options)
	}
	if writes {
		command.Flags().BoolVar(&options.Wait, "wait", false, "return only when the operator has carried it out")
		run = bounded(command, run)
	}
	command.RunE = func(command *cobra.Command, given []string) error {
		args = given
		return a.onCluster(run)(command, nil)
	}
	return command
}

func onRef(do func(context.Context, provider.Objects, provider.ObjectRef, provider.ObjectOptions) error) objectAction {
	return func(ctx context.Context, objects provider.Objects, args []string, options provider.ObjectOptions) error {
		kind, name, _ := strings.Cut(args[0], "/")
		if kind == "" || name == "" || strings.Contains(name, "/") {
			return usagef("%q is not KIND/NAME", args[0])
		}
		return do(ctx, objects, provider.ObjectRef{Kind: kind, Name: name}, options)
	}
}

func (a *app) applyObjects(ctx context.Context, objects provider.Objects, args []string, options provider.ObjectOptions) error {
	in := os.Stdin
	if args[0] != "-" {
		var err error
		if in, err = os.Open(args[0]); err != nil {
			return usagef("%w", err)
		}
		defer in.Close()
	}
	text, err := io.ReadAll(io.LimitReader(in, document.MaxBytes+1))
	if err != nil {
		return usagef("%w", err)
	}
	changes, err := objects.ApplyObjects(ctx, text, options)
	if err != nil {
		err = fmt.Errorf("%s: %w", args[0], err)
	}
	if len(changes) == 0 {
		return err
	}
	return errors.Join(err, a.print(changes, func() string { return changeLines(changes, "") }))
}

func (a *app) printDone(err error, ref provider.ObjectRef, action provider.Action) error {
	if err != nil {
		return err
	}
	changes := []provider.Change{{Kind: ref.Kind, Name: ref.Name, Action: action}}
	return a.print(changes, func() string { return changeLines(changes, "") })
}

func (a *app) objectTable(objects ...provider.Object) string {
	var rows [][]string
	for _, object := range objects {
		rows = append(rows, []string{object.Kind, object.Name, object.State, view.Age(object.Created)})
	}
	return a.table("objects", []string{"KIND", "NAME", "STATE", "AGE"}, rows)
}
