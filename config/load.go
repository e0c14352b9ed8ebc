package config

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"strings"
	"time"
	"unicode"

	"go.yaml.in/yaml/v3"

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
	r := &reader{Cluster: &Cluster{Path: path, Text: text}}
	if len(text) > document.MaxBytes {
		return nil, Problems{{File: path, Message: "is past the limit of 1 MiB for a cluster file"}}
	}
	documents, problems := document.Parse(r.Text)
	r.take(problems)
	if len(documents) == 0 {
		if len(problems) == 0 {
			r.fail(nil, "is empty (`podscale init` writes a starter)")
		}
		return nil, r.errors
	}
	if r.root = documents[0]; r.root.Kind != yaml.MappingNode {
		r.fail(nil, "is not a cluster file: expected a map with keys such as cluster_name")
		return nil, r.errors
	}
	r.read(options.Name)
	Problems(r.Warnings).sort()
	return r.Cluster, r.errors.Err()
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
