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

// These scripts run on the node. They get paths as arguments, so that the shell never interprets a path as code.
const (
	// expandPath sets $p to $1 as an absolute path, with a leading ~ expanded.
	expandPath = `p=$1; case $p in "~" | "~/"*) p=$HOME${p#"~"} ;; /*) ;; *) p=$PWD/$p ;; esac; `
	// describePath prints d for a folder and f for anything else, followed by the absolute path.
	describePath = expandPath + `if [ -d "$p" ]; then cd "$p" && printf d%s "$(pwd -P)"; else printf f%s "$p"; fi`
	// unpackInto extracts a tar stream into the folder $1.
	unpackInto = `mkdir -p "$1" && exec tar -xof - -C "$1"`
	// packFrom writes $2, which is in the folder $1, as a tar stream. If $2 is a symbolic link, it follows links.
	packFrom = `cd "$1" || exit; [ -L "$2" ] && exec tar -chf - "./$2"; exec tar -cf - "./$2"`
)

func (a *app) cp() *cobra.Command {
	command := &cobra.Command{
		Use:   "cp CLUSTER SOURCE DESTINATION",
		Short: "Copy files and folders to or from the head or another node",
		Args:  argCount(3, 3),
		Long: "Copy files and folders to or from the head or another node, as `cp -r` does.\n" +
			"A path on the node starts with a colon, or with the node's id and a colon. The node needs sh and tar.",
		Example: "  podscale cp train job.py :/tmp/\n" +
			"  podscale cp train :results ./results\n" +
			"  podscale cp train train-cpu-0a1b2c3d4e:/tmp/ray/session_latest/logs .",
	}
	flags := addTargetFlags(command)
	addOptionalTimeoutFlag(command)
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
		defer cluster.Use(ctx, "`podscale cp`")()
		r := remoteFiles{cluster.Provider(), target}
		if upload {
			return r.upload(ctx, from, to)
		}
		return r.download(ctx, from, to)
	})
	return command
}

// splitRemote parses a path argument as scp does: a colon before any slash separates a node from a path on it.
func splitRemote(arg string) (node, file string, remote bool) {
	if node, file, found := strings.Cut(arg, ":"); found && !strings.Contains(node, "/") {
		return node, file, true
	}
	return "", arg, false
}

// remoteFiles copies files to and from one container, by running sh and tar in it.
type remoteFiles struct {
	access provider.Access
	target provider.Target
}

// shortText keeps the start of what is written to it, and drops the rest.
type shortText struct{ strings.Builder }

func (t *shortText) Write(data []byte) (int, error) {
	const limit = 64 << 10
	_, _ = t.Builder.Write(data[:min(len(data), limit-t.Len())])
	return len(data), nil
}

// run runs a script in the container. If the script fails, the error is the first line of its stderr.
func (r remoteFiles) run(ctx context.Context, stdin io.Reader, stdout io.Writer, script string, args ...string) error {
	var stderr shortText
	code, err := r.access.Exec(ctx, provider.ExecRequest{
		Target:  r.target,
		Command: append([]string{"sh", "-c", script, "cp"}, args...),
		Stdin:   stdin,
		Stdout:  stdout,
		Stderr:  &stderr,
	})
	if err == nil && code != 0 {
		cause, _, _ := strings.Cut(strings.TrimSpace(stderr.String()), "\n")
		where := cmp.Or(r.target.Node, r.target.Companion)
		return fmt.Errorf("on %s: %s", where, cmp.Or(cause, fmt.Sprintf("exit code %d", code)))
	}
	return err
}

// resolve returns the absolute form of a path in the container, and whether it is a folder.
func (r remoteFiles) resolve(ctx context.Context, file string) (absolute string, isDir bool, err error) {
	var answer shortText
	if err := r.run(ctx, nil, &answer, describePath, file); err != nil {
		return "", false, err
	}
	if answer.Len() < 2 {
		return "", false, errors.New("the node gave no answer")
	}
	return path.Clean(answer.String()[1:]), answer.String()[0] == 'd', nil
}

func (r remoteFiles) upload(ctx context.Context, from, to string) error {
	if _, err := os.Stat(from); err != nil {
		return err
	}
	absolute, isDir, err := r.resolve(ctx, to)
	if err != nil {
		return err
	}
	dir, name := path.Split(absolute)
	if isDir || strings.HasSuffix(to, "/") {
		dir, name = absolute, baseName(from)
	}
	reader, writer := io.Pipe()
	packed := make(chan error, 1)
	go func() {
		out := tar.NewWriter(writer)
		packErr := archive.Pack(ctx, out, from, name, nil)
		packed <- cmp.Or(packErr, out.Close())
		_ = writer.Close()
	}()
	err = r.run(ctx, reader, nil, unpackInto, dir)
	_ = reader.Close()
	if packErr := <-packed; packErr != nil && !errors.Is(packErr, io.ErrClosedPipe) {
		return packErr
	}
	return err
}

// baseName returns the name that a copy of file gets in a destination folder. It returns "." for ".", "..", "/" and
// "~", so that the folder's contents are copied, as with `cp -r DIR/.`.
func baseName(file string) string {
	if name := path.Base(filepath.ToSlash(file)); name != ".." && name != "/" && name != "~" {
		return name
	}
	return "."
}

func (r remoteFiles) download(ctx context.Context, from, to string) error {
	absolute, _, err := r.resolve(ctx, from)
	if err != nil {
		return err
	}
	if info, err := os.Stat(to); err == nil && info.IsDir() || strings.HasSuffix(to, "/") {
		to = filepath.Join(to, baseName(from))
	}
	to, err = filepath.Abs(to)
	if err != nil {
		return err
	}
	reader, writer := io.Pipe()
	unpacked := make(chan error, 1)
	go func() {
		err := archive.Unpack(reader, baseName(absolute), to)
		if err == nil {
			// Read the padding that tar writes after the last entry, or the remote command would fail to write it.
			_, _ = io.Copy(io.Discard, reader)
		}
		unpacked <- err
		_ = reader.Close()
	}()
	err = r.run(ctx, nil, writer, packFrom, path.Dir(absolute), baseName(absolute))
	_ = writer.Close()
	if unpackErr := <-unpacked; unpackErr != nil && (err == nil || errors.Is(err, io.ErrClosedPipe)) {
		return unpackErr
	}
	return err
}
