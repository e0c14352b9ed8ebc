package jobpack

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// ignoreRules says what git would ignore in a work folder, by the .gitignore files in it and above it.
type ignoreRules struct {
	// top is the root of the folder's repository, or else the folder. prefix leads from there to the folder.
	top    string
	prefix []string
	rules  []ignoreRule
}

// ignoreRule is one line of a .gitignore file.
type ignoreRule struct {
	// folder is where the file is, and glob matches paths from there.
	folder             []string
	glob               string
	keeps, onlyFolders bool
}

func parseRule(line string, folder []string) ignoreRule {
	rule := ignoreRule{folder: folder}
	if trimmed := strings.TrimRight(line, " "); !strings.HasSuffix(trimmed, `\`) {
		line = trimmed
	}
	line, rule.keeps = strings.CutPrefix(line, "!")
	line, rule.onlyFolders = strings.CutSuffix(line, "/")
	if !strings.Contains(line, "/") {
		line = "**/" + line
	}
	if strings.HasSuffix(line, "/**") { // In git, this does not match the folder itself.
		line += "/*"
	}
	rule.glob = strings.NewReplacer("{", `\{`, "}", `\}`).Replace(strings.TrimPrefix(line, "/"))
	return rule
}

// ignores judges a path whose folders are not ignored. The last rule that matches decides.
func (r *ignoreRules) ignores(path []string, isFolder bool) bool {
	for _, rule := range slices.Backward(r.rules) {
		depth := len(rule.folder)
		applies := len(path) > depth && slices.Equal(path[:depth], rule.folder) && (isFolder || !rule.onlyFolders)
		if applies && doublestar.MatchUnvalidated(rule.glob, strings.Join(path[depth:], "/")) {
			return !rule.keeps
		}
	}
	return false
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
		if r.ignores(r.prefix[:depth+1], true) {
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
	return parts[len(parts)-1] == ".git" || r.ignores(parts, isFolder)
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
			r.rules = append(r.rules, parseRule(line, folder))
		}
	}
	return err
}
