package config

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/podscale/podscale/internal/document"
	"github.com/podscale/podscale/internal/form"
)

const jobKey = "job"

var variableName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

// jobPath returns the path of a key under the job key.
func jobPath(keys ...string) []string { return append([]string{jobKey}, keys...) }

// readJob validates the job key. The framework and the provider's type must have been read already.
func (r *reader) readJob(given *form.Job) {
	if given == nil {
		return
	}
	r.Job = &Job{
		Name:       given.Name,
		Cluster:    given.Cluster,
		Command:    r.readJobCommand(given.Command),
		Workdir:    r.resolveJobPath(given.Workdir),
		Env:        given.Env,
		Retries:    given.Retries,
		NodeConfig: r.marshal(jobPath("node_config"), given.NodeConfig),
		LogVolume:  given.LogVolume,
		RuntimeEnv: r.readRuntimeEnv(given.RuntimeEnv),
		Metadata:   given.Metadata,
		Resources:  given.Resources,

		Deadline:     r.readJobLimit("deadline_minutes", given.DeadlineMinutes),
		StartTimeout: r.readJobLimit("start_timeout_minutes", given.StartMinutes),
		AfterSuccess: r.readCleanup("after_success", given.AfterSuccess),
		AfterFailure: r.readCleanup("after_failure", given.AfterFailure),
	}
	r.readPip(given.Pip)
	r.checkJobValues()
	r.checkJobEnv()
	r.checkRayKeys(given)
	if given.Cluster == "" {
		r.checkLogVolume()
	} else {
		r.checkNoClusterIsDescribed()
	}
}

func (r *reader) readJobCommand(node *yaml.Node) []string {
	path := jobPath("command")
	var words []string
	switch {
	case node == nil:
		return nil
	case node.Kind == yaml.MappingNode:
		r.fail(path, "expected a list or text, found a map; put a command that has \": \" in quotes")
		return nil
	case node.Kind == yaml.ScalarNode:
		words = []string{node.Value}
	case !r.decode(node, &words, path...):
		return nil
	}
	if len(words) == 0 || strings.TrimSpace(words[0]) == "" {
		r.fail(path, "is empty; name a program, or leave the key out and give the command to `podscale run`")
	}
	if strings.ContainsRune(strings.Join(words, ""), 0) {
		r.fail(path, "has a NUL character, which no command can hold")
	}
	switch {
	case node.Kind == yaml.SequenceNode:
		return words
	case r.Framework == Ray: // Ray runs an entrypoint with bash, and its images must have that anyway.
		return []string{"bash", "-c", node.Value}
	}
	return []string{"sh", "-c", node.Value}
}

func (r *reader) readPip(node *yaml.Node) {
	switch {
	case node == nil:
	case node.Kind == yaml.ScalarNode:
		r.Job.PipFile = r.resolveJobPath(node.Value)
	case node.Kind == yaml.SequenceNode:
		r.decode(node, &r.Job.Packages, jobPath("pip")...)
	default:
		r.fail(jobPath("pip"), "expected the path of a requirements file or a list of its lines, found a map")
	}
}

// resolveJobPath expands a leading ~, and resolves a relative path against the file's folder. It does not look at the
// disk, because an autoscaler parses the same text on another machine.
func (c *Cluster) resolveJobPath(path string) string {
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	if !startsAtHome(path) {
		return filepath.Join(filepath.Dir(c.Path), path)
	}
	home, err := os.UserHomeDir()
	if err != nil { // An autoscaler may have no home folder, and does not use the path.
		return path
	}
	return filepath.Join(home, path[1:])
}

func startsAtHome(path string) bool { return strings.HasPrefix(path+"/", "~/") }

// readJobLimit refuses 0, which some mean as "at once" and others as "never".
func (r *reader) readJobLimit(key string, minutes *float64) time.Duration {
	if minutes != nil && *minutes*60 < 1 {
		r.fail(jobPath(key), "must be at least a second, not %v minutes; or leave the key out", *minutes)
	}
	return r.readJobMinutes(jobPath(key), minutes)
}

// readJobMinutes rounds the time, so that a manifest's seconds come out whole after their conversion to minutes.
func (r *reader) readJobMinutes(path []string, minutes *float64) time.Duration {
	return r.readMinutes(path, minutes, 0).Round(time.Millisecond)
}

func (r *reader) readCleanup(key string, given form.Cleanup) Cleanup {
	optional := func(name string, minutes *float64) *time.Duration {
		if minutes == nil {
			return nil
		}
		return new(r.readJobMinutes(jobPath(key, name), minutes))
	}
	cleanup := Cleanup{
		LeaveCluster: given.LeaveCluster,
		Cluster:      r.readJobMinutes(jobPath(key, "cluster_minutes"), given.ClusterMinutes),
		Workers:      optional("workers_minutes", given.WorkersMinutes),
		Result:       optional("result_minutes", given.ResultMinutes),
	}
	switch {
	case r.jobCluster() != "": // checkNoClusterIsDescribed refuses these keys.
	case cleanup.LeaveCluster && given.ClusterMinutes != nil:
		r.fail(jobPath(key, "cluster_minutes"), "removes the cluster, and leave_cluster keeps it; use only one")
	case !cleanup.LeaveCluster && valueOr(cleanup.Workers, 0) > cleanup.Cluster:
		r.fail(jobPath(key, "workers_minutes"),
			"the workers cannot outlast their cluster; raise cluster_minutes, or set leave_cluster")
	}
	return cleanup
}

// readRuntimeEnv returns Ray's runtime environment as JSON, or nil if it is empty.
func (r *reader) readRuntimeEnv(node *yaml.Node) []byte {
	var runtimeEnv map[string]any
	r.decode(node, &runtimeEnv, jobPath("runtime_env")...)
	if len(runtimeEnv) == 0 {
		return nil
	}
	// Ray accepts only text here, so a number is taken as typed, as it is in env.
	var variables map[string]string
	r.decode(document.Get(node, "env_vars"), &variables, jobPath("runtime_env", "env_vars")...)
	if variables != nil {
		runtimeEnv["env_vars"] = variables
	}
	text, err := json.Marshal(runtimeEnv)
	if err != nil {
		r.fail(jobPath("runtime_env"), "%v", err)
	}
	return text
}

// jobCluster returns the value of job.cluster. It works before the job has been read.
func (r *reader) jobCluster() string { return document.Text(r.root, jobKey, "cluster") }

// anchorJobPaths makes the job's relative paths absolute in a copy of the file's tree.
func (c *Cluster) anchorJobPaths(root *yaml.Node) {
	for key, value := range document.Entries(document.Get(root, jobKey)) {
		path := document.Text(value)
		if slices.Contains([]string{"workdir", "pip"}, key.Value) && path != "" && !startsAtHome(path) {
			absolute, _ := filepath.Abs(c.resolveJobPath(path))
			value.SetString(absolute)
		}
	}
}
