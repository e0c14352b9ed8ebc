package jobpack

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/format/gitignore"
)

// ignoreRules says what git would ignore in a work folder, by the .gitignore files in it and above it.
type ignoreRules struct {
	// top is the root of the folder's repository, or else the folder. prefix leads from there to the folder.
	top      string
	prefix   []string
	patterns []gitignore.Pattern
}

// newIgnoreRules reads the files above a folder. If those ignore the folder itself, they do not count, since the user
// has asked for it.
func newIgnoreRules(folder string) (*ignoreRules, error) {
	folder, err := filepath.Abs(folder)
	if err == nil {
		folder, err = filepath.EvalSymlinks(folder)
	}
	alone := &ignoreRules{top: folder}
	r := &ignoreRules{top: folder}
	for !exists(filepath.Join(r.top, ".git")) {
		if filepath.Dir(r.top) == r.top {
			return alone, err
		}
		r.prefix = slices.Insert(r.prefix, 0, filepath.Base(r.top))
		r.top = filepath.Dir(r.top)
	}
	for depth := range r.prefix {
		err = errors.Join(err, r.read(r.prefix[:depth]))
		if gitignore.NewMatcher(r.patterns).Match(r.prefix[:depth+1], true) {
			return alone, nil
		}
	}
	return r, err
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// enter reads the file of a folder. Names are relative to the work folder, whose own is empty.
func (r *ignoreRules) enter(name string) error { return r.read(r.fromTop(name)) }

func (r *ignoreRules) match(name string, isFolder bool) bool {
	if name == "" {
		return false
	}
	parts := r.fromTop(name)
	return parts[len(parts)-1] == ".git" || gitignore.NewMatcher(r.patterns).Match(parts, isFolder)
}

func (r *ignoreRules) fromTop(name string) []string {
	return slices.Concat(r.prefix, strings.FieldsFunc(name, func(c rune) bool { return c == '/' }))
}

func (r *ignoreRules) read(folder []string) error {
	path := filepath.Join(r.top, filepath.Join(folder...), ".gitignore")
	if info, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) || err == nil && !info.Mode().IsRegular() {
		return nil
	}
	text, err := readText(path)
	for line := range strings.SplitSeq(text, "\n") {
		if strings.TrimSpace(line) != "" && !strings.HasPrefix(line, "#") {
			r.patterns = append(r.patterns, gitignore.ParsePattern(line, folder))
		}
	}
	return err
}
