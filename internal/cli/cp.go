package cli

import (
	"archive/tar"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/podscale/podscale/autoscaler"
	"github.com/podscale/podscale/internal/archive"
	"github.com/podscale/podscale/provider"
)

// The remote scripts take their path as $1, so that it stays text.
const (
	expandPath = `p=$1; case $p in "~" | "~/"*) p=$HOME${p#"~"} ;; /*) ;; *) p=$PWD/$p ;; esac; `
	// describePath prints d for a folder and f for anything else, and then the whole path.
	describePath = expandPath + `if [ -d "$p" ]; then cd "$p" && printf d%s "$(pwd -P)"; else printf f%s "$p"; fi`
	unpackInto   = `mkdir -p "$1" && exec tar -xof - -C "$1"`
	packFrom     = `cd "$1" || exit; [ -L "$2" ] && exec tar -chf - "./$2"; exec tar -cf - "./$2"`
)

func (a *app) cp() *cobra.Command {
	command := &cobra.Command{
		Use: "cp CLUSTER SOURCE DESTINATION", Short: "Copy files and folders to or from the head or another node", Args: needs(3, 3),
		Long:    "Copy files and folders to or from the head or another node, as `cp -r` does.\nA path on the node starts with a colon, or with the node's id and a colon. The node needs sh and tar.",
		Example: "  podscale cp train job.py :/tmp/\n  podscale cp train :results ./results\n  podscale cp train train-cpu-0a1b2c3d4e:/tmp/ray/session_latest/logs .",
	}
	flags := newTargetFlags(command)
	command.RunE = a.onCluster(func(ctx context.Context, cluster *autoscaler.Cluster, args []string) error {
		fromNode, from, download := splitRemote(args[0])
		toNode, to, upload := splitRemote(args[1])
		if download == upload {
			return usagef("exactly one of %q and %q must be on the node, as in :/tmp/file", args[0], args[1])
		}
		if node := fromNode + toNode; node != "head" {
			flags.Node = cmp.Or(node, flags.Node)
		}
		target, err := flags.resolve(ctx, cluster)
		if err != nil {
			return err
		}
		r := remote{cluster.Provider(), target}
		if upload {
			return r.upload(ctx, from, to)
		}
		return r.download(ctx, from, to)
	})
	return command
}

// splitRemote follows scp: a colon before any slash marks a path on a node.
func splitRemote(arg string) (node, file string, remote bool) {
	if node, file, found := strings.Cut(arg, ":"); found && !strings.Contains(node, "/") {
		return node, file, true
	}
	return "", arg, false
}

type remote struct {
	access provider.Access
	target provider.Target
}

func (r remote) run(ctx context.Context, stdin io.Reader, stdout io.Writer, script string, args ...string) error {
	var stderr strings.Builder
	code, err := r.access.Exec(ctx, provider.ExecRequest{
		Target: r.target, Command: append([]string{"sh", "-c", script, "cp"}, args...), Stdin: stdin, Stdout: stdout, Stderr: &stderr,
	})
	if err == nil && code != 0 {
		cause, _, _ := strings.Cut(strings.TrimSpace(stderr.String()), "\n")
		return fmt.Errorf("on %s: %s", cmp.Or(r.target.Node, r.target.Companion), cmp.Or(cause, fmt.Sprintf("exit code %d", code)))
	}
	return err
}

func (r remote) locate(ctx context.Context, file string) (whole string, isDir bool, err error) {
	var answer strings.Builder
	if err := r.run(ctx, nil, &answer, describePath, file); err != nil || answer.Len() < 2 {
		return "", false, cmp.Or(err, errors.New("the node gave no answer"))
	}
	return path.Clean(answer.String()[1:]), answer.String()[0] == 'd', nil
}

func (r remote) upload(ctx context.Context, from, to string) error {
	if _, err := os.Stat(from); err != nil {
		return err
	}
	whole, isDir, err := r.locate(ctx, to)
	if err != nil {
		return err
	}
	dir, name := path.Split(whole)
	if isDir || strings.HasSuffix(to, "/") {
		dir, name = whole, baseName(from)
	}
	reader, writer := io.Pipe()
	packed := make(chan error, 1)
	go func() {
		out := tar.NewWriter(writer)
		packed <- cmp.Or(archive.Pack(out, from, name, nil), out.Close())
		_ = writer.Close()
	}()
	err = r.run(ctx, reader, nil, unpackInto, dir)
	_ = reader.Close()
	if packErr := <-packed; packErr != nil && !errors.Is(packErr, io.ErrClosedPipe) {
		return packErr
	}
	return err
}

// baseName is "." for a path that ends in it: as with cp, that copies a folder's contents.
func baseName(file string) string {
	if name := path.Base(filepath.ToSlash(file)); name != ".." && name != "/" && name != "~" {
		return name
	}
	return "."
}

func (r remote) download(ctx context.Context, from, to string) error {
	whole, _, err := r.locate(ctx, from)
	if err != nil {
		return err
	}
	if info, err := os.Stat(to); err == nil && info.IsDir() || strings.HasSuffix(to, "/") {
		to = filepath.Join(to, baseName(from))
	}
	if to, err = filepath.Abs(to); err != nil {
		return err
	}
	reader, writer := io.Pipe()
	unpacked := make(chan error, 1)
	go func() {
		err := archive.Unpack(reader, baseName(whole), to)
		if err == nil {
			_, _ = io.Copy(io.Discard, reader) // tar pads its end
		}
		unpacked <- err
		_ = reader.Close()
	}()
	err = r.run(ctx, nil, writer, packFrom, path.Dir(whole), baseName(whole))
	_ = writer.Close()
	if unpackErr := <-unpacked; unpackErr != nil && (err == nil || errors.Is(err, io.ErrClosedPipe)) {
		return unpackErr
	}
	return err
}
