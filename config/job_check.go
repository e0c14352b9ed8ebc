package config

import (
	"slices"
	"strings"

	"github.com/podscale/podscale/internal/document"
	"github.com/podscale/podscale/internal/form"
)

func (r *reader) checkJobValues() {
	job := r.Job
	for key, name := range map[string]string{"name": job.Name, "cluster": job.Cluster} {
		if name != "" {
			r.checkName(jobPath(key), name)
		}
	}
	if job.Retries < 0 || job.Retries > MaxRetries {
		r.fail(jobPath("retries"), "must be from 0 to %d, not %d", MaxRetries, job.Retries)
	}
	for resource, amount := range job.Resources {
		r.checkAtLeast(jobPath("resources", resource), amount, 0)
		r.checkBytes(jobPath("resources", resource), amount)
	}
}

func (r *reader) checkJobEnv() {
	for name, value := range r.Job.Env {
		path := jobPath("env", name)
		other := document.Get(r.root, jobPath("runtime_env", "env_vars", name)...)
		switch {
		case !variableName.MatchString(name):
			r.fail(path, "is not a variable's name; use ASCII letters, digits and '_', and no digit first")
		case strings.ContainsRune(value, 0):
			r.fail(path, "has a NUL character, which no variable can hold")
		case other != nil && document.Text(other) != value:
			r.fail(path, "has another value in runtime_env.env_vars; keep only one")
		}
	}
}

// checkRayKeys refuses Ray's keys under another framework, and under Ray what runtime_env says a second time.
func (r *reader) checkRayKeys(given *form.Job) {
	isSet := func(keys ...string) bool { return !document.IsNull(document.Get(r.root, jobPath(keys...)...)) }
	for _, key := range []string{"runtime_env", "metadata", "resources"} {
		if isSet(key) && (r.Framework == Dask || r.Framework == None) {
			r.fail(jobPath(key), "is for framework ray")
		}
	}
	if given.Workdir != "" && isSet("runtime_env", "working_dir") {
		r.fail(jobPath("workdir"), "runtime_env.working_dir also names the work folder; keep only one")
	}
	hasPackages := r.Job.PipFile != "" || len(r.Job.Packages) > 0
	// Ray allows only one of these installers in a runtime environment.
	for _, installer := range []string{"pip", "uv", "conda"} {
		if hasPackages && isSet("runtime_env", installer) {
			r.fail(jobPath("pip"), "runtime_env.%s also lists the packages; keep only one", installer)
		}
	}
}

func (r *reader) checkLogVolume() {
	if r.Job.LogVolume == "" || r.ProviderType != "kubernetes" {
		return
	}
	var names []string
	for name := range document.Entries(document.Get(r.root, "provider", "volumes")) {
		names = append(names, name.Value)
	}
	if !slices.Contains(names, r.Job.LogVolume) {
		hint := document.Suggest(r.Job.LogVolume, names)
		r.fail(jobPath("log_volume"), "there is no volume %q in provider.volumes%s", r.Job.LogVolume, hint)
	}
}

// checkNoClusterIsDescribed is for a job that runs on a cluster that is up. It refuses the keys that would shape or
// remove a cluster, since they would be ignored.
func (r *reader) checkNoClusterIsDescribed() {
	allowOnly := func(path []string, allowed ...string) {
		for key, value := range document.Entries(document.Get(r.root, path...)) {
			if !slices.Contains(allowed, key.Value) && !document.IsNull(value) {
				r.fail(slices.Concat(path, []string{key.Value}),
					"is for a job with a cluster of its own, and job.cluster runs this one on %q; keep only one",
					r.Job.Cluster)
			}
		}
	}
	allowOnly(nil, "cluster_name", "framework", "provider", jobKey)
	allowOnly(jobPath("after_success"), "result_minutes")
	allowOnly(jobPath("after_failure"), "result_minutes")
	if r.ProviderType == "kubernetes" {
		allowOnly([]string{"provider"}, "type", "namespace", "context", "kubeconfig")
	}
}
