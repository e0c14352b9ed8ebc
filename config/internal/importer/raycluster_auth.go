package importer

import (
	"slices"

	"go.yaml.in/yaml/v3"

	doc "github.com/podscale/podscale/internal/document"
)

// kubeRayTokenKey is the key under which KubeRay keeps Ray's token in a Secret.
const kubeRayTokenKey = "auth_token"

// convertAuth turns authOptions into the variables that every Ray container gets. These do go into the revisions,
// because a node that runs open must be replaced.
func (c *rayConverter) convertAuth(spec *yaml.Node, others []*yaml.Node) {
	if doc.IsNull(doc.Get(spec, "authOptions")) {
		c.drop(spec, "it is empty; write {} or mode: token to ask for a token", "authOptions")
	}
	key, options := c.takeSection(spec, "authOptions")
	if options == nil {
		return
	}
	mode := c.takeChoice(options, "mode", "token", "disabled")
	secretKey, secret := doc.Take(options, "secretName")
	c.settle(options, rayAuth)
	if mode == "disabled" || c.options.Operated {
		return
	}
	c.authEnv = append(c.authEnv, doc.Map("name", "RAY_AUTH_MODE", "value", "token"))
	hasSecret := !doc.IsNull(secret) && (secret.Value != "" || secret.Kind != yaml.ScalarNode)
	if !hasSecret && !slices.ContainsFunc(others, c.isTokenSecret) {
		c.warn(key, "translated: the token is in a Secret of podscale's, not in KubeRay's; "+
			"`podscale env` gives it to a client")
		return
	}
	reference := doc.Map("name", c.manifestName, "key", kubeRayTokenKey)
	if hasSecret {
		setFrom(reference, "name", secret, secretKey)
	}
	c.authEnv = append(c.authEnv, doc.Map("name", "RAY_AUTH_TOKEN", "valueFrom", doc.Map("secretKeyRef", reference)))
}

// isTokenSecret reports whether an object is the Secret that KubeRay would generate, and so stands in for it.
func (c *rayConverter) isTokenSecret(object *yaml.Node) bool {
	hasToken := doc.Get(object, "data", kubeRayTokenKey) != nil || doc.Get(object, "stringData", kubeRayTokenKey) != nil
	return hasToken && doc.Text(object, "kind") == "Secret" && doc.Text(object, "metadata", "name") == c.manifestName
}

func isNamed(name string) func(*yaml.Node) bool {
	return func(entry *yaml.Node) bool { return doc.Text(entry, "name") == name }
}

// setVariable gives a container a variable, in place of any that it has of that name.
func setVariable(container, variable *yaml.Node) {
	env := doc.Get(container, "env")
	if !doc.IsNull(env) && env.Kind != yaml.SequenceNode {
		return // The provider reports the mistake.
	}
	items := doc.Items(env)
	found := false
	for i, old := range items {
		if doc.Text(old, "name") == doc.Text(variable, "name") {
			items[i] = variable
			found = true
		}
	}
	if !found {
		appendTo(container, "env", variable)
	}
}
