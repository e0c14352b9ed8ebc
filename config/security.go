package config

import (
	"go.yaml.in/yaml/v3"

	"github.com/podscale/podscale/internal/document"
	"github.com/podscale/podscale/internal/form"
)

// Security says who may reach a cluster.
type Security struct {
	// Token is set only for Ray. Dask has no token, so a Dask file that asks for one gets TLS.
	Token bool
	TLS   bool
	// NetworkPolicy is nil if any pod may connect.
	NetworkPolicy *NetworkPolicy
}

// NetworkPolicy lists the exceptions to the rule that only a cluster's own pods may connect to it.
type NetworkPolicy struct {
	// Allow is a list of further peers, as YAML. The provider reads it.
	Allow []byte
	// OpenPorts are the TCP ports to which anyone may connect.
	OpenPorts []int
}

func (r *reader) readSecurity(f *form.Security) {
	if f == nil {
		return
	}
	r.Security.Token = f.Token && r.Framework == Ray
	r.Security.TLS = f.TLS || f.Token && r.Framework == Dask
	for key, on := range map[string]bool{"token": f.Token, "tls": f.TLS} {
		if on && r.Framework == None {
			r.fail([]string{"security", key}, "needs Ray or Dask; plain pods can have only the network_policy")
		}
	}
	r.readNetworkPolicy(f.NetworkPolicy)
	if f.TLS && r.Framework == Ray && !f.Token && r.Security.NetworkPolicy == nil {
		r.warn([]string{"security", "tls"},
			"does not cover Ray's dashboard, where anyone can submit a job; add the token")
	}
}

// checkTokenSwitch refuses a token that was written in the switch's place. The decoder's message would quote it.
func (r *reader) checkTokenSwitch() {
	value := document.Get(r.root, "security", "token")
	if document.Text(value) != "" && len(document.Decode(value, new(bool))) > 0 {
		r.fail([]string{"security", "token"},
			"expected true or false; podscale makes the token, and keeps it in a Secret")
		value.SetString("true")
		value.Tag = "!!bool"
	}
}

// checkNoEmptySwitch refuses a switch that has lost its value, which would otherwise count as off.
func (r *reader) checkNoEmptySwitch() {
	for key, value := range document.Entries(document.Get(r.root, "security")) {
		if document.IsNull(value) {
			r.fail([]string{"security", key.Value}, "has no value; write true or false")
		}
	}
}

func (r *reader) readNetworkPolicy(node *yaml.Node) {
	path := []string{"security", "network_policy"}
	if document.IsNull(node) {
		return
	}
	if node.Kind != yaml.MappingNode {
		var on bool
		if len(document.Decode(node, &on)) > 0 {
			r.fail(path, "expected true, false, or a map with allow or open_ports")
		}
		if on {
			r.Security.NetworkPolicy = &NetworkPolicy{}
		}
		return
	}
	var f form.NetworkPolicy
	r.decode(node, &f, path...)
	for _, port := range f.OpenPorts {
		if !isPort(port) {
			r.fail(append(path, "open_ports"), "%d is not a port", port)
		}
	}
	r.Security.NetworkPolicy = &NetworkPolicy{Allow: r.marshal(append(path, "allow"), f.Allow), OpenPorts: f.OpenPorts}
}

func isPort(number int) bool { return number >= 1 && number <= 65535 }
