// Package rsync decides which files rsync would leave out, given the options that Ray's launcher passes to it:
// --exclude PATTERN for each item of rsync_exclude, and then --filter "dir-merge,- NAME" for each of rsync_filter.
//
// The Python package has the same rules in _excludes.py. The tests compare both with the real rsync.
package rsync

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

const maxFilterFile = 1 << 20

var errFilterFileTooLarge = errors.New("it is past the limit of 1 MiB for a file of patterns")

// CheckExclude returns an error for an item of rsync_exclude that rsync would reject, or could never match because
// of its syntax. Such a pattern would upload what its author meant to leave out.
func CheckExclude(text string) error {
	if _, err := parseExclude(text); err != nil {
		return fmt.Errorf("%q is not a pattern: %w", text, err)
	}
	return nil
}

// CheckFilterFile returns an error for an item of rsync_filter that cannot be honoured. Given a path, rsync may also
// read files above the folder that it copies.
func CheckFilterFile(name string) error {
	if name == "" || name == "." || name == ".." || strings.ContainsAny(name, "/\x00") {
		return fmt.Errorf("%q must be a file's name with no folder, such as .gitignore; "+
			"it is looked for in every folder of a mount", name)
	}
	return nil
}

// Filter holds the rules for copying one file, or the contents of one folder.
type Filter struct {
	source      string
	filterFiles []string
	excludes    []rule
	// byFolder holds the rules that apply in each folder seen so far, by its name with a slash.
	byFolder map[string][]rule
}

// NewFilter returns the filter for the file or folder at the path source.
func NewFilter(source string, excludes, filterFiles []string) (*Filter, error) {
	f := &Filter{source: source, filterFiles: filterFiles, byFolder: map[string][]rule{}}
	for _, text := range excludes {
		if text == "!" { // This clears the list so far.
			f.excludes = nil
			continue
		}
		parsed, err := parseExclude(text)
		if err != nil {
			return nil, fmt.Errorf("%q is not a pattern: %w", text, err)
		}
		f.excludes = append(f.excludes, parsed)
	}
	return f, nil
}

// Excludes reports whether the entry with a name below the source is left out. The empty name stands for the source
// itself. The caller must skip all that lies in a folder that is left out.
func (f *Filter) Excludes(name string, isFolder bool) (bool, error) {
	if name == "" {
		// Ray adds a slash to a folder's path, so no pattern sees its name. A single file is matched by its own name.
		return !isFolder && excludedBy(f.excludes, filepath.Base(f.source), false), nil
	}
	folder, _ := path.Split(name)
	rules, err := f.rulesIn(folder)
	return excludedBy(rules, name, isFolder), err
}

// excludedBy lets the first rule that matches decide.
func excludedBy(rules []rule, name string, isFolder bool) bool {
	i := slices.IndexFunc(rules, func(r rule) bool { return r.matches(name, isFolder) })
	return i >= 0 && !rules[i].include
}

// rulesIn returns the excludes, followed by the rules of the filter files in a folder and above it.
// Filter files can only exclude, so their order does not matter.
func (f *Filter) rulesIn(folder string) (rules []rule, err error) {
	if known, found := f.byFolder[folder]; found {
		return known, nil
	}
	rules = f.excludes
	if folder != "" {
		parent, _ := path.Split(strings.TrimSuffix(folder, "/"))
		rules, err = f.rulesIn(parent)
		if err != nil {
			return nil, err
		}
	}
	for _, name := range f.filterFiles {
		// filepath.Join would resolve a ".." in the source without regard to symbolic links.
		own, err := readFilterFile(f.source+"/"+folder+name, folder)
		if err != nil {
			return nil, err
		}
		rules = append(slices.Clip(rules), own...)
	}
	f.byFolder[folder] = rules
	return rules, nil
}

// readFilterFile returns the rules of a filter file in a folder, or none if there is no such file.
func readFilterFile(file, folder string) ([]rule, error) {
	info, err := os.Stat(file)
	if errors.Is(err, fs.ErrNotExist) || err == nil && !info.Mode().IsRegular() {
		return nil, nil
	}
	if err == nil && info.Size() > maxFilterFile {
		return nil, &fs.PathError{Op: "read", Path: file, Err: errFilterFileTooLarge}
	}
	text, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	var rules []rule
	for line := range strings.FieldsFuncSeq(string(text), func(r rune) bool { return r == '\n' || r == '\r' }) {
		if line[0] == '#' || line[0] == ';' {
			continue
		}
		// A malformed line matches nothing, for git as for rsync. The file may well be somebody else's.
		if parsed, err := parsePattern(line, folder); err == nil {
			rules = append(rules, parsed)
		}
	}
	return rules, nil
}
