package config

import (
	"cmp"
	"net"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/podscale/podscale/internal/document"
	"github.com/podscale/podscale/internal/form"
)

const faultToleranceKey = "head_fault_tolerance"

// Redis is where Ray's head keeps its state, so that a new head can take over the workers.
type Redis struct {
	// Companion names the companion that is the Redis. If it is set, the other fields are empty.
	Companion string
	// Address is HOST:PORT, perhaps after redis:// or rediss://.
	Address  string
	Username string
	// PasswordSecret and PasswordKey say where the password is, if there is one.
	PasswordSecret, PasswordKey string
}

func (r *reader) readFaultTolerance(f *form.FaultTolerance) {
	path := []string{faultToleranceKey, "redis"}
	switch {
	case document.Key(r.root, faultToleranceKey) == nil:
	case r.Framework != Ray:
		r.fail(path[:1], "is for framework ray")
	case f != nil && f.Redis != nil && f.Redis.Kind == yaml.MappingNode:
		r.readOwnRedis(f.Redis, path)
	case f != nil && strings.Contains(document.Text(f.Redis), ":"):
		r.fail(path, "is the name of a companion; for a Redis that exists, write {address: HOST:PORT}")
	case f != nil && document.Text(f.Redis) != "":
		r.Redis = &Redis{Companion: f.Redis.Value}
	default:
		r.fail(path, "needs the name of a companion, or a map with the address of a Redis")
	}
}

func (r *reader) readOwnRedis(node *yaml.Node, path []string) {
	var f form.Redis
	if !r.decode(node, &f, path...) {
		return
	}
	r.Redis = &Redis{Address: f.Address, Username: f.Username, PasswordSecret: f.PasswordSecret}
	if f.PasswordSecret != "" {
		r.Redis.PasswordKey = cmp.Or(f.PasswordKey, "password")
	} else if f.PasswordKey != "" {
		r.fail(append(path, "password_key"), "needs a password_secret")
	}
	// The message does not quote the address, which may have a password in it.
	host, port, err := net.SplitHostPort(strings.TrimPrefix(strings.TrimPrefix(f.Address, "redis://"), "rediss://"))
	number, _ := strconv.Atoi(port)
	switch {
	case strings.Contains(f.Address, "@"):
		r.fail(append(path, "address"), "must have no user or password; use username and password_secret")
	case err != nil || host == "" || strings.ContainsAny(host, "/, \t\n") || !isPort(number):
		r.fail(append(path, "address"), "expected HOST:PORT, or rediss://HOST:PORT for TLS")
	}
}
