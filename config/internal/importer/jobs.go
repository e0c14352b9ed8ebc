package importer

import (
	"cmp"
	"strings"

	"go.yaml.in/yaml/v3"

	doc "github.com/podscale/podscale/internal/document"
)

// convertJobFile converts a file that has no cluster's manifest, if it has a job's. It reports whether it has.
func (im *importer) convertJobFile(documents []*yaml.Node) (root *yaml.Node, found bool) {
	var jobs, others []*yaml.Node
	for _, document := range documents {
		kind := doc.Text(document, "kind")
		switch meant := meantJobKind(kind); {
		case meant == "":
			others = append(others, document)
		case meant != kind:
			im.fail(doc.Key(document, "kind"), "unknown kind %q; did you mean %s?", kind, meant)
			return nil, true
		case kind == "RayCronJob":
			im.refuse(doc.Key(document, "kind"), "podscale runs no job on a schedule; make a RayJob whose spec is "+
				"this jobTemplate, and start it with `podscale run` from a CronJob or another scheduler")
			return nil, true
		default:
			jobs = append(jobs, document)
		}
	}
	switch {
	case len(jobs) == 0:
		return nil, false
	case len(jobs) > 1:
		// A name cannot choose among jobs as it does among clusters, since a job's cluster gets a new one.
		im.fail(doc.Key(jobs[1], "kind"), "the file holds %d jobs; give each a file of its own", len(jobs))
		return nil, true
	case doc.Text(jobs[0], "kind") == "RayJob":
		return im.convertRayJob(jobs[0], others), true
	}
	return im.convertDaskJob(jobs[0], others), true
}

// meantJobKind returns the kind of job that a kind names or misspells, or "". These kinds are not among those of
// [meantKind], because a misspelled job beside a cluster is only a warning.
func meantJobKind(kind string) string {
	for _, known := range []string{"RayJob", "DaskJob", "RayCronJob"} {
		if strings.EqualFold(lettersOf(kind), known) {
			return known
		}
	}
	return ""
}

// newJob returns a job key with the manifest's name. A manifest that has only generateName gets the stem as its name,
// which then becomes cluster_name, and its job gets none.
func newJob(manifest *yaml.Node) *yaml.Node {
	job := doc.Map()
	metadata := doc.Get(manifest, "metadata")
	stemKey, stem := doc.Take(metadata, "generateName")
	switch {
	case doc.Text(metadata, "name") != "":
		setFrom(job, "name", doc.Text(metadata, "name"), doc.Key(metadata, "name"))
	case doc.Text(stem) != "":
		setFrom(metadata, "name", strings.TrimRight(stem.Value, "-."), stemKey)
	}
	return job
}

// reportUnmade reports the other documents of a job that runs on a cluster that is up. Only a cluster can own them.
func (im *importer) reportUnmade(others []*yaml.Node) {
	const reason = "the job has no cluster of its own, so podscale does not make this"
	for _, object := range others {
		kind := cmp.Or(doc.Text(object, "kind"), "document")
		key := cmp.Or(doc.Key(object, "kind"), &yaml.Node{Line: object.Line})
		switch {
		case !im.checkKind(object):
		case guards(object):
			im.refuse(key, "%s %s, and the job must not run without it; "+
				"apply it with kubectl, and take it out of this file", reason, kind)
		default:
			im.warn(key, "has no effect: %s %s; apply it with kubectl if the job needs it", reason, kind)
		}
	}
}
