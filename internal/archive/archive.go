// Package archive packs files into a tar stream, and unpacks a stream without writing outside the destination.
package archive

import (
	"archive/tar"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
)

// Pack adds the file or folder at source to an archive, under the given name. It records no owners, so that any user
// can unpack it. If adjust is not nil, it may change each header, or return false to skip that file or whole folder.
// Devices, sockets and FIFOs in a folder are skipped, and one that is itself the source is an error.
func Pack(ctx context.Context, out *tar.Writer, source, name string, adjust func(*tar.Header) bool) error {
	info, err := os.Stat(source)
	if err != nil {
		return err
	}
	if isSpecial(info) {
		return &fs.PathError{Op: "copying", Path: source, Err: errors.New("it is neither a file nor a folder")}
	}
	source, err = filepath.EvalSymlinks(source)
	if err != nil {
		return err
	}
	return filepath.Walk(source, func(file string, info fs.FileInfo, readErr error) (err error) {
		if info == nil || ctx.Err() != nil {
			return cmp.Or(ctx.Err(), readErr)
		}
		relative, _ := filepath.Rel(source, file)
		header := &tar.Header{
			Name:    path.Join(name, filepath.ToSlash(relative)),
			Mode:    int64(info.Mode().Perm()),
			ModTime: info.ModTime(),
		}
		switch {
		case info.IsDir():
			header.Typeflag = tar.TypeDir
		case info.Mode().IsRegular():
			header.Typeflag = tar.TypeReg
			header.Size = info.Size()
		case info.Mode()&fs.ModeSymlink != 0:
			header.Typeflag = tar.TypeSymlink
			header.Linkname, err = os.Readlink(file)
			if err != nil {
				return err
			}
		default:
			return nil // a socket or a device cannot be copied
		}
		keep := true
		if adjust != nil {
			keep = adjust(header)
		}
		switch {
		case keep && readErr != nil: // A folder that is skipped need not be readable.
			return readErr
		case keep:
			return writeEntry(ctx, out, header, file)
		case info.IsDir():
			return filepath.SkipDir
		}
		return nil
	})
}

func isSpecial(info fs.FileInfo) bool { return !info.IsDir() && !info.Mode().IsRegular() }

// writeEntry writes a header, followed by the file's content if it has any.
func writeEntry(ctx context.Context, out *tar.Writer, header *tar.Header, file string) error {
	if err := out.WriteHeader(header); err != nil {
		return err
	}
	if header.Size == 0 {
		return nil
	}
	content, err := os.Open(file)
	if err != nil {
		return err
	}
	defer content.Close()
	defer context.AfterFunc(ctx, func() { _ = content.Close() })()
	_, err = io.CopyN(out, content, header.Size)
	return cmp.Or(ctx.Err(), err)
}

// Unpack extracts the archive's file or folder named from to the local path to. It returns an error at the first
// entry that lies outside from.
func Unpack(in io.Reader, from, to string) error {
	root, err := os.OpenRoot(filepath.Dir(to))
	if err != nil {
		return err
	}
	defer root.Close()
	rename := func(name string) (string, error) {
		relative, err := filepath.Rel(from, filepath.FromSlash(name))
		if err != nil || !filepath.IsLocal(relative) {
			return "", fmt.Errorf("the node sent %q, which was not asked for", name)
		}
		return filepath.Join(filepath.Base(to), relative), nil
	}
	// Symbolic links are created last, so that no entry can be written through a link from the same archive.
	links := map[string]string{}
	archive := tar.NewReader(in)
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return makeSymlinks(root, links)
		}
		if err != nil {
			return err
		}
		name, err := rename(header.Name)
		if err != nil {
			return err
		}
		switch mode := header.FileInfo().Mode().Perm(); header.Typeflag {
		case tar.TypeDir:
			err = root.MkdirAll(name, mode|0o700)
		case tar.TypeReg:
			if name == filepath.Base(to) && isStream(to) {
				err = writeStream(to, archive)
			} else {
				err = writeFile(root, name, mode, archive)
			}
		case tar.TypeSymlink:
			links[name] = header.Linkname
		case tar.TypeLink:
			var original string
			original, err = rename(header.Linkname)
			if err == nil {
				_ = root.Remove(name)
				err = root.Link(original, name)
			}
		}
		if err != nil {
			return err
		}
	}
}

// isStream reports whether a path leads to a device or a FIFO, such as /dev/null, which a file must not replace.
func isStream(path string) bool {
	info, err := os.Stat(path)
	return err == nil && isSpecial(info)
}

func writeStream(path string, content io.Reader) error {
	stream, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = io.Copy(stream, content)
	return errors.Join(err, stream.Close())
}

// writeFile writes to a temporary file and then renames it, so that an interrupted copy leaves the old file intact.
func writeFile(root *os.Root, name string, mode fs.FileMode, content io.Reader) error {
	partial := name + ".podscale-part"
	file, err := root.OpenFile(partial, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, mode)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	err = errors.Join(err, file.Close())
	if err == nil {
		err = root.Rename(partial, name)
	}
	if err != nil {
		_ = root.Remove(partial)
	}
	return err
}

// makeSymlinks creates symbolic links, given as a map from name to target. It rejects a link whose path goes through
// another of them, because that link could be created outside the destination.
func makeSymlinks(root *os.Root, links map[string]string) error {
	for name, target := range links {
		if isUnderSymlink(name, links) {
			return fmt.Errorf("the node sent %q, which is inside a link", name)
		}
		_ = root.Remove(name)
		if err := root.Symlink(target, name); err != nil {
			return err
		}
	}
	return nil
}

// isUnderSymlink reports whether any parent folder of name is one of links.
func isUnderSymlink(name string, links map[string]string) bool {
	for dir := filepath.Dir(name); ; dir = filepath.Dir(dir) {
		if links[dir] != "" {
			return true
		}
		if !strings.ContainsRune(dir, filepath.Separator) {
			return false
		}
	}
}
