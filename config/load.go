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
	"golang.org/x/text/unicode/norm"

	"github.com/podscale/podscale/config/internal/importer"
	"github.com/podscale/podscale/internal/document"
)

const typesKey = "available_node_types"

// Options adjusts how a file is read.
type Options struct {
	// Name overrides the file's cluster_name.
	Name string
	// Stored says that the text is that of a cluster which runs already. Some keys that an earlier podscale accepted,
	// and that are refused in a new file, then get only a warning.
	Stored bool
	// BeforeQueues says that a podscale which knew no queues has stored the text. A manifest's labels for queues and
	// schedulers then stay without effect, since nothing has checked that those exist.
	BeforeQueues bool
	// JobOf, if set, says that the cluster Name is made for one job, and is the name that the file has otherwise.
	// The cluster then shares the volumes of that one, and has ConfigMaps and Secrets of its own.
	JobOf string
}

// Load reads the cluster file at path, and parses it with [Parse].
func Load(path string, options Options) (*Cluster, error) {
	text, err := readLimited(path)
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		err = cause.Err
	}
	if err != nil {
		return nil, Problems{{File: path, Message: "cannot be read: " + err.Error()}}
	}
	return Parse(path, text, options)
}

// readLimited reads at most one byte more than the size limit, which is enough for Parse to reject the file.
func readLimited(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, document.MaxBytes+1))
}

// Parse parses and validates the text of a cluster file. path becomes [Cluster.Path].
//
// An error is of type [Problems], and lists every mistake found. The cluster may be non-nil even then: it holds as
// much as could be read, so that the provider can check its own keys too.
func Parse(path string, text []byte, options Options) (*Cluster, error) {
	if len(text) > document.MaxBytes {
		return nil, Problems{{File: path, Message: "is past the limit of 1 MiB for a cluster file"}}
	}
	text, problems := document.Normalize(text)
	r := &reader{Cluster: &Cluster{Path: path, Text: text}}
	if len(problems) == 0 {
		problems = r.parse(importer.Options{
			Name: options.Name, Stored: options.Stored, BeforeQueues: options.BeforeQueues,
		})
	}
	r.addProblems(problems...)
	if r.root == nil {
		return nil, r.errors.Err()
	}
	if options.JobOf != "" {
		fitToOwnCluster(r.root, options.Name, options.JobOf)
	}
	r.read(options.Name)
	if !options.Stored { // A running cluster's mounts are packed already.
		r.checkMountPatterns()
	}
	r.Warnings = Problems(r.Warnings).Warnings()
	return r.Cluster, r.errors.Err()
}

// reader builds a Cluster, and collects the mistakes that it finds on the way.
type reader struct {
	*Cluster
	errors Problems
}

// parse converts r.Text to a tree in podscale's format, and stores it in r.root. It leaves r.root nil if it fails.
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

// addProblems sorts problems into the cluster's warnings and the reader's errors.
func (r *reader) addProblems(problems ...document.Problem) {
	for _, p := range problems {
		problem := Problem{
			File:        r.Path,
			Line:        p.Line,
			Column:      p.Column,
			Key:         strings.Join(p.Path, "."),
			Message:     p.Message,
			Warning:     p.Warning,
			Unsupported: p.Unsupported,
		}
		if p.Warning {
			r.Warnings = append(r.Warnings, problem)
		} else {
			r.errors = append(r.errors, problem)
		}
	}
}

// fail records a mistake at a key. It skips a key that already has a mistake, or that was reported as misspelled,
// because the new mistake probably follows from the first.
func (r *reader) fail(path []string, format string, args ...any) {
	if len(r.errors) > maxProblemsShown {
		return
	}
	problem := r.Problem(path, format, args...)
	for _, earlier := range r.errors {
		misspelled := problem.Key != "" && strings.HasSuffix(earlier.Message, "did you mean "+problem.Key+"?")
		if earlier.Key == problem.Key || misspelled {
			return
		}
	}
	r.errors = append(r.errors, problem)
}

func (r *reader) warn(path []string, format string, args ...any) {
	warning := r.Problem(path, format, args...)
	warning.Warning = true
	r.Warnings = append(r.Warnings, warning)
}

func (r *reader) checkAtLeast(path []string, value, minimum float64) {
	if value < minimum {
		r.fail(path, "must be at least %v, not %v", minimum, value)
	}
}

// readMinutes converts a number of minutes to a duration, or returns fallback if the key is not set.
func (r *reader) readMinutes(path []string, minutes *float64, fallback time.Duration) time.Duration {
	if minutes == nil {
		return fallback
	}
	r.checkAtLeast(path, *minutes, 0)
	// People write 9999999999 to mean "never", which would overflow a time.Duration.
	const century = 100 * 365 * 24 * 60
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
	case !norm.NFC.IsNormalString(name):
		// The name is kept as it is, because a running cluster's objects are named after it.
		r.warn(path, "the name %+q stores its letters in another way than a keyboard types them, "+
			"so the same name in a command would not find it; type it again", name)
	}
}

func (r *reader) marshal(path []string, node *yaml.Node) []byte {
	text, err := document.Marshal(node)
	if err != nil {
		r.fail(path, "%v", err)
	}
	return text
}
