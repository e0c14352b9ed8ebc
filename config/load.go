package config

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"
	"unicode"

	"go.yaml.in/yaml/v3"

	"github.com/podscale/podscale/config/internal/importer"
	"github.com/podscale/podscale/internal/document"
)

const typesKey = "available_node_types"

// Options adjusts how a file is read.
type Options struct {
	// Name overrides the file's cluster_name.
	Name string
}

// Load reads the cluster file at path. See [Parse].
func Load(path string, options Options) (*Cluster, error) {
	opened, err := os.Open(path)
	var text []byte
	if err == nil {
		defer opened.Close()
		text, err = io.ReadAll(io.LimitReader(opened, document.MaxBytes+1))
	}
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		err = cause.Err
	}
	if err != nil {
		return nil, Problems{{File: path, Message: "cannot be read: " + err.Error()}}
	}
	return Parse(path, text, options)
}

// Parse reads a cluster file's text. An error is of type [Problems] and holds every mistake found.
// Beside it comes as much of the cluster as could be read, if any, so that its provider can check the rest.
func Parse(path string, text []byte, options Options) (*Cluster, error) {
	r := &reader{Cluster: &Cluster{Path: path}}
	if len(text) > document.MaxBytes {
		return nil, Problems{{File: path, Message: "is past the limit of 1 MiB for a cluster file"}}
	}
	var problems []document.Problem
	if r.Text, problems = document.Normalize(text); len(problems) == 0 {
		problems = r.parse(importer.Options{Name: options.Name})
	}
	if r.take(problems); r.root == nil {
		return nil, r.errors.Err()
	}
	r.read(options.Name)
	r.Warnings = Problems(r.Warnings).Warnings()
	return r.Cluster, r.errors.Err()
}

func (r *reader) parse(options importer.Options) []document.Problem {
	documents, problems := document.Parse(r.Text)
	if len(documents) == 0 && len(problems) > 0 {
		return problems
	}
	r.origins = document.NewOrigins(r.Text)
	options.FileName, _, _ = strings.Cut(filepath.Base(r.Path), ".")
	var more []document.Problem
	r.root, more = importer.Import(documents, r.origins, options)
	return append(problems, more...)
}

// reader is a cluster being read.
type reader struct {
	*Cluster
	errors Problems
}

func (r *reader) take(problems []document.Problem) {
	for _, p := range problems {
		problem := Problem{File: r.Path, Line: p.Line, Column: p.Column, Key: strings.Join(p.Path, "."), Message: p.Message, Warning: p.Warning}
		if p.Warning {
			r.Warnings = append(r.Warnings, problem)
		} else {
			r.errors = append(r.errors, problem)
		}
	}
}

// fail adds nothing about a key that could not be read: the first complaint is the one to act on.
func (r *reader) fail(path []string, format string, args ...any) {
	if len(r.errors) > mostShown {
		return
	}
	problem := r.Problem(path, format, args...)
	for _, earlier := range r.errors {
		if earlier.Key == problem.Key || problem.Key != "" && strings.HasSuffix(earlier.Message, "did you mean "+problem.Key+"?") {
			return
		}
	}
	r.errors = append(r.errors, problem)
}

func (r *reader) atLeast(path []string, value, least float64) {
	if value < least {
		r.fail(path, "must be at least %v, not %v", least, value)
	}
}

func (r *reader) minutes(path []string, minutes *float64, fallback time.Duration) time.Duration {
	if minutes == nil {
		return fallback
	}
	r.atLeast(path, *minutes, 0)
	const century = 100 * 365 * 24 * 60 // people write 9999999999 for "never"
	return time.Duration(min(*minutes, century) * float64(time.Minute))
}

func (r *reader) checkName(path []string, name string) {
	switch {
	case strings.TrimSpace(name) == "":
		r.fail(path, "missing; a name is needed here")
	case len(name) > 253:
		r.fail(path, "the name is past the limit of 253 characters")
	case strings.ContainsFunc(name, unicode.IsControl):
		r.fail(path, "the name %q has a control character", name)
	}
}

func (r *reader) marshal(path []string, node *yaml.Node) []byte {
	text, err := document.Marshal(node)
	if err != nil {
		r.fail(path, "%v", err)
	}
	return text
}
