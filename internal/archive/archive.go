// Package archive packs files into a tar stream, and unpacks one without letting it leave its folder.
package archive

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
)

// Pack writes the file or folder at source under a name. Owners are left out, so that any user can unpack it.
// adjust, if given, may change a header, or leave its file or whole folder out by returning false.
func Pack(out *tar.Writer, source, name string, adjust func(*tar.Header) bool) error {
	if _, err := os.Stat(source); err != nil {
		return err
	}
	source, err := filepath.EvalSymlinks(source)
	if err != nil {
		return err
	}
	return filepath.Walk(source, func(file string, info fs.FileInfo, err error) error {
		if err != nil {
			return err
		}
		relative, _ := filepath.Rel(source, file)
		header := &tar.Header{Name: path.Join(name, filepath.ToSlash(relative)), Mode: int64(info.Mode().Perm()), ModTime: info.ModTime()}
		switch {
		case info.IsDir():
			header.Typeflag = tar.TypeDir
		case info.Mode().IsRegular():
			header.Typeflag, header.Size = tar.TypeReg, info.Size()
		case info.Mode()&fs.ModeSymlink != 0:
			header.Typeflag = tar.TypeSymlink
			if header.Linkname, err = os.Readlink(file); err != nil {
				return err
			}
		default:
			return nil // a socket or a device cannot be copied
		}
		if adjust != nil && !adjust(header) {
			if info.IsDir() {
				return filepath.SkipDir
			}
			return nil
		}
		if err := out.WriteHeader(header); err != nil || header.Size == 0 {
			return err
		}
		content, err := os.Open(file)
		if err != nil {
			return err
		}
		defer content.Close()
		_, err = io.CopyN(out, content, header.Size)
		return err
	})
}

// Unpack writes what an archive holds under the name from to the path to. It refuses anything else.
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
	// Links come last, so that nothing is written through one that the archive itself made.
	links := map[string]string{}
	for archive := tar.NewReader(in); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return makeLinks(root, links)
		} else if err != nil {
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
			err = writeFile(root, name, mode, archive)
		case tar.TypeSymlink:
			links[name] = header.Linkname
		case tar.TypeLink:
			var original string
			if original, err = rename(header.Linkname); err == nil {
				_ = root.Remove(name)
				err = root.Link(original, name)
			}
		}
		if err != nil {
			return err
		}
	}
}

// writeFile replaces a file only once all of it has come.
func writeFile(root *os.Root, name string, mode fs.FileMode, content io.Reader) error {
	partial := name + ".podscale-part"
	file, err := root.OpenFile(partial, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, mode)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	if err = errors.Join(err, file.Close()); err == nil {
		err = root.Rename(partial, name)
	}
	if err != nil {
		_ = root.Remove(partial)
	}
	return err
}

func makeLinks(root *os.Root, links map[string]string) error {
	for name, target := range links {
		for dir := filepath.Dir(name); strings.ContainsRune(dir, filepath.Separator) || links[dir] != ""; dir = filepath.Dir(dir) {
			if links[dir] != "" {
				return fmt.Errorf("the node sent %q, which is inside a link", name)
			}
		}
		_ = root.Remove(name)
		if err := root.Symlink(target, name); err != nil {
			return err
		}
	}
	return nil
}
