package names

import (
	"strconv"
	"strings"

	"github.com/podscale/podscale/provider"
)

// The labels of all that is stored for a job.
const (
	LabelJob   = provider.ReservedPrefix + "job"
	LabelJobID = provider.ReservedPrefix + "job-id"
)

// The values of [LabelComponent] for jobs.
const (
	// ComponentJob is a job's document, and ComponentJobLog the end of an attempt's log. They have no cluster label.
	ComponentJob    = "job"
	ComponentJobLog = "job-log"
	// ComponentJobInputs is a job's work folder and variables, and the rights that its autoscaler gets for it.
	ComponentJobInputs = "job-inputs"
	ComponentDriver    = "driver"
)

// Job identifies a job. Its methods derive the names of the job's objects.
type Job provider.JobRef

// Document needs only the job's name. With its dots, it cannot be the name of a cluster's object.
func (j Job) Document() string { return "podscale.job." + j.Name }

// Rights returns the name of the job's Role and RoleBinding.
func (j Job) Rights() string { return j.Document() + "." + j.ID }

// Log returns the name of the Secret with one of the job's logs.
func (j Job) Log(number int) string { return j.Rights() + ".log-" + strconv.Itoa(number) }

// Inputs returns the name of the Secret with a part of the job's inputs.
func (j Job) Inputs(part int) string { return j.Rights() + ".inputs-" + strconv.Itoa(part) }

// Driver returns the name of an attempt's pod.
func (j Job) Driver(attempt int) string {
	return strings.TrimSuffix(j.Name, "-"+j.ID) + "-" + j.ID + "-driver-" + strconv.Itoa(attempt)
}

// Labels returns the labels of one of the job's components.
func (j Job) Labels(component string) map[string]string {
	return map[string]string{LabelComponent: component, LabelJob: j.Name, LabelJobID: j.ID}
}

// Selector returns the label selector for one of the job's components.
func (j Job) Selector(component string) string {
	return LabelComponent + "=" + component + "," + LabelJob + "=" + j.Name + "," + LabelJobID + "=" + j.ID
}

// Owns reports whether an object with these labels is the job's.
func (j Job) Owns(labels map[string]string) bool {
	return labels[LabelJob] == j.Name && labels[LabelJobID] == j.ID
}
