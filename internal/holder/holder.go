// Package holder builds the identity under which a process holds a cluster's leader lock. The identity starts with
// the process's role, so that others can tell whether an autoscaler is running.
package holder

import (
	"crypto/rand"
	"fmt"
	"os"
	"strings"
)

// The roles in which a process holds the lock.
const (
	// Autoscaler holds the lock for as long as it runs.
	Autoscaler = "autoscaler"
	// Call is a one-off operation, such as `podscale scale`, that releases the lock when it is done.
	Call = "call"
)

// New returns a unique identity of the form ROLE/HOST/PID-RANDOM.
func New(role string) string {
	host, _ := os.Hostname()
	return fmt.Sprintf("%s/%s/%d-%s", role, host, os.Getpid(), strings.ToLower(rand.Text()[:4]))
}

// IsAutoscaler reports whether an identity has the role [Autoscaler].
func IsAutoscaler(name string) bool { return strings.HasPrefix(name, Autoscaler+"/") }
