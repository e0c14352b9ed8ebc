package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/podscale/podscale/autoscaler"
	"github.com/podscale/podscale/internal/abandon"
	"github.com/podscale/podscale/internal/cli/view"
	"github.com/podscale/podscale/internal/document"
	"github.com/podscale/podscale/provider"
)

func (a *app) objects() *cobra.Command {
	return parentCommand("objects", "Manage custom objects, such as a RayCluster",
		"  podscale objects list rayclusters",
		a.objectsList(), a.objectsScale(), a.objectsApply(), a.objectsGet(), a.objectsDelete())
}

// objectAction is what a subcommand of `objects` does. arg is the subcommand's only argument.
type objectAction func(ctx context.Context, objects provider.Objects, arg string) error

// setObjectAction makes a subcommand of `objects` take one argument and run do. A subcommand that writes passes its
// options, and gets --wait. One that only reads passes nil.
func (a *app) setObjectAction(command *cobra.Command, options *provider.ObjectOptions, do objectAction) {
	var arg string
	run := func(ctx context.Context, cluster *autoscaler.Cluster, _ []string) error {
		return do(ctx, cluster.Provider(), arg)
	}
	if options != nil {
		command.Flags().BoolVar(&options.Wait, "wait", false, "return only when the operator has carried it out")
	}
	command.Args = argCount(1, 1)
	command.RunE = func(command *cobra.Command, args []string) error {
		// The argument is not a cluster, so onCluster must not see it.
		arg = args[0]
		return a.onCluster(run)(command, nil)
	}
}

// onRef returns an action that parses its argument as KIND/NAME.
func onRef(do func(context.Context, provider.Objects, provider.ObjectRef) error) objectAction {
	return func(ctx context.Context, objects provider.Objects, arg string) error {
		kind, name, _ := strings.Cut(arg, "/")
		if kind == "" || name == "" || strings.Contains(name, "/") {
			return usagef("%q is not KIND/NAME", arg)
		}
		return do(ctx, objects, provider.ObjectRef{Kind: kind, Name: name})
	}
}

func (a *app) objectsList() *cobra.Command {
	var selector string
	command := &cobra.Command{
		Use:     "list KIND",
		Short:   "List custom objects",
		Example: "  podscale objects list rayclusters -l team=ml",
	}
	command.Flags().StringVarP(&selector, "selector", "l", "", "a label selector, as in kubectl")
	a.setObjectAction(command, nil, func(ctx context.Context, objects provider.Objects, kind string) error {
		found, err := objects.ListObjects(ctx, kind, selector)
		if err != nil {
			return err
		}
		bodies := []json.RawMessage{}
		for _, object := range found {
			bodies = append(bodies, object.Body)
		}
		return a.print(bodies, func() string { return a.objectTable(found...) })
	})
	return command
}

func (a *app) objectsGet() *cobra.Command {
	command := &cobra.Command{
		Use:     "get KIND/NAME",
		Short:   "Show a custom object",
		Example: "  podscale objects get raycluster/train -o yaml",
	}
	get := func(ctx context.Context, objects provider.Objects, ref provider.ObjectRef) error {
		object, err := objects.GetObject(ctx, ref)
		if err != nil {
			return err
		}
		return a.print(object.Body, func() string { return a.objectTable(object) })
	}
	a.setObjectAction(command, nil, onRef(get))
	return command
}

func (a *app) objectsScale() *cobra.Command {
	var options provider.ObjectOptions
	var group string
	var replicas int
	command := &cobra.Command{
		Use:     "scale KIND/NAME",
		Short:   "Set the replicas of a custom object, or of one of its groups",
		Example: "  podscale objects scale raycluster/train --group gpu --replicas 4 --wait",
	}
	command.Flags().StringVar(&group, "group", "", "the group of workers, if there are several")
	command.Flags().IntVar(&replicas, "replicas", 0, "the number of replicas")
	_ = command.MarkFlagRequired("replicas")
	scale := func(ctx context.Context, objects provider.Objects, ref provider.ObjectRef) error {
		if err := objects.ScaleObject(ctx, ref, group, replicas, options); err != nil {
			return err
		}
		return a.printChanges([]provider.Change{{Kind: ref.Kind, Name: ref.Name, Action: provider.Changed}})
	}
	a.setObjectAction(command, &options, onRef(scale))
	return command
}

func (a *app) objectsDelete() *cobra.Command {
	var options provider.ObjectOptions
	command := &cobra.Command{
		Use:     "delete KIND/NAME",
		Short:   "Delete a custom object",
		Example: "  podscale objects delete raycluster/train --wait",
	}
	remove := func(ctx context.Context, objects provider.Objects, ref provider.ObjectRef) error {
		if err := objects.DeleteObject(ctx, ref, options); err != nil {
			return err
		}
		return a.printChanges([]provider.Change{{Kind: ref.Kind, Name: ref.Name, Action: provider.Deleted}})
	}
	a.setObjectAction(command, &options, onRef(remove))
	return command
}

func (a *app) objectsApply() *cobra.Command {
	var options provider.ObjectOptions
	command := &cobra.Command{
		Use:     "apply FILE",
		Short:   "Make or update the objects in a file, or in - for standard input",
		Example: "  podscale objects apply raycluster.yaml --wait",
	}
	a.setObjectAction(command, &options, func(ctx context.Context, objects provider.Objects, file string) error {
		text, err := abandon.Call(ctx, "reading "+file, func() ([]byte, error) { return readManifests(file) })
		if _, unreadable := errors.AsType[*fs.PathError](err); unreadable {
			return usagef("%w", err)
		} else if err != nil {
			return err
		}
		changes, err := objects.ApplyObjects(ctx, text, options)
		if err != nil {
			err = fmt.Errorf("%s: %w", file, err)
		}
		if len(changes) == 0 {
			return err
		}
		printErr := a.printChanges(changes)
		return errors.Join(err, printErr)
	})
	return command
}

// readManifests reads a file, or standard input for "-". It stops one byte past the size limit, which is enough for
// the provider to reject the input.
func readManifests(path string) ([]byte, error) {
	in := os.Stdin
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		in = file
	}
	return io.ReadAll(io.LimitReader(in, document.MaxBytes+1))
}

func (a *app) objectTable(objects ...provider.Object) string {
	var rows [][]string
	for _, object := range objects {
		rows = append(rows, []string{object.Kind, object.Name, object.State, view.Age(object.Created)})
	}
	return a.table("objects", []string{"KIND", "NAME", "STATE", "AGE"}, rows)
}
