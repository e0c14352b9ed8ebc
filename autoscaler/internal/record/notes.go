package record

import (
	"encoding/json"
	"time"
)

// Notes is a second document beside the record's JSON. It changes in the same compare-and-swap, but makes no new
// generation, and the first release, which would drop unknown fields of the record, leaves it alone.
type Notes struct {
	// Source is the digest of the source that the cluster has last been brought up from, if it comes from one.
	Source string `json:"source,omitempty"`
	// Holds has the commands that are using the cluster, by an id of each.
	Holds map[string]Hold `json:"holds,omitempty"`
	// HoldsTaken counts every hold, so that one which came and went between two reads still shows.
	HoldsTaken int `json:"holdsTaken,omitempty"`
	// Jobs has, by their IDs, the names of the jobs that the autoscaler has yet to run or to clean up after. Whoever
	// adds one also raises the generation.
	Jobs map[string]string `json:"jobs,omitempty"`
	// Owner is set if the cluster was made for a job.
	Owner *Owner `json:"owner,omitempty"`
	// Ending is set, together with [Record.Closing], by an autoscaler that has decided to end the cluster.
	Ending *Ending `json:"ending,omitempty"`
}

// Owner is the job that a cluster was made for.
type Owner struct {
	Name string `json:"name"`
	ID   string `json:"id"`
	// FilesCluster is the name that the file's cluster has when it is no job's.
	FilesCluster string `json:"filesCluster"`
	// InputsSize is set if the nodes unpack the job's inputs as they start.
	InputsSize int `json:"inputsSize,omitempty"`
	// Ended is set if the job has ended while its cluster, which is a gang, is kept. A new gang then has no driver.
	Ended bool `json:"ended,omitempty"`
}

// EndedWithJob is the [Ending.Code] of a job's own cluster. The job's result tells of it, so it is not stored.
const EndedWithJob = "job"

// Hold keeps a cluster from counting as idle.
type Hold struct {
	What string `json:"what"`
	// Until is by the back end's clock. A command that is killed stops renewing it.
	Until time.Time `json:"until"`
}

// Ending says why a cluster has ended by itself. It outlasts the record, so its JSON is a stored format.
type Ending struct {
	Code    string    `json:"code"`
	Message string    `json:"message"`
	At      time.Time `json:"at"`
	// Source is [Notes.Source] at that time.
	Source string `json:"source,omitempty"`
}

// IsDetached reports whether an autoscaler is meant to run inside the cluster.
func (r Record) IsDetached() bool { return r.AutoscalerImage != "" || r.Notes.Source != "" }

// decodeNotes takes absent or damaged notes as empty ones.
func decodeNotes(data []byte) Notes {
	var notes Notes
	_ = json.Unmarshal(data, &notes)
	return notes
}

// Encode returns the notes as they are stored.
func (n Notes) Encode() []byte {
	data, _ := json.Marshal(n) // Notes hold only plain values.
	return data
}
