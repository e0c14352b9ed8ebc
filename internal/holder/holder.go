// Package holder names those who hold a cluster's lock. A name says what its holder is.
package holder

import (
	"crypto/rand"
	"fmt"
	"os"
	"strings"
)

// An autoscaler stays, and a call leaves when it is done.
const (
	Autoscaler = "autoscaler"
	Call       = "call"
)

// New returns a name that no other process has.
func New(role string) string {
	host, _ := os.Hostname()
	return fmt.Sprintf("%s/%s/%d-%s", role, host, os.Getpid(), strings.ToLower(rand.Text()[:4]))
}

// IsAutoscaler reports whether a name is an autoscaler's.
func IsAutoscaler(name string) bool { return strings.HasPrefix(name, Autoscaler+"/") }
