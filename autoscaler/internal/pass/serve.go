package pass

import "github.com/podscale/podscale/autoscaler/internal/framework"

// Serve is what is known about the applications of a file's serve key. It is stored in the status.
type Serve struct {
	// Config identifies the config that the other fields are about. It is empty while the applications are being
	// removed, since the key has left the file.
	Config string `json:"config,omitempty"`
	// Head is the head that has accepted the config, or "" if none has yet.
	Head string `json:"head,omitempty"`
	// Mark is the [framework.ServeState.Mark] that the head gave just after that.
	Mark string `json:"mark,omitempty"`

	Applications []framework.Application `json:"applications,omitempty"`
	// Endpoints counts the nodes that get requests.
	Endpoints int `json:"endpoints"`
	// Problem says why the latest call of the head has failed. RefusedBy is the head, if repeating it there is of
	// no use.
	Problem   string `json:"problem,omitempty"`
	RefusedBy string `json:"refusedBy,omitempty"`
}

// Failure says why the applications will not all run unless someone acts, or returns "".
func (s *Serve) Failure() string {
	if s == nil {
		return ""
	}
	if s.RefusedBy != "" {
		return s.Problem
	}
	for _, app := range s.Applications {
		if app.State == framework.ApplicationFailed {
			return "the application " + app.Name + " has failed: " + app.Message
		}
	}
	return ""
}
