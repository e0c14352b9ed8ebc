package spec

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"

	"github.com/podscale/podscale/autoscaler/internal/framework"
	"github.com/podscale/podscale/autoscaler/internal/record"
	"github.com/podscale/podscale/config"
	"github.com/podscale/podscale/provider"
)

// TagStore names the store in which a head keeps its state. The workers of such a head have it as their [TagHead].
const TagStore = provider.ReservedPrefix + "store"

// ProtectingKeys returns the paths of the file's keys that need [provider.Inspection.Protects].
func ProtectingKeys(file *config.Cluster) [][]string {
	var paths [][]string
	if file.Security != (config.Security{}) {
		paths = append(paths, []string{"security"})
	}
	if file.Redis != nil && !IsRedisTranslated(file) {
		paths = append(paths, []string{"head_fault_tolerance"})
	}
	if file.Serve != nil {
		paths = append(paths, []string{"serve"})
	}
	return paths
}

// IsRedisTranslated reports whether a file's fault tolerance comes from a RayCluster manifest. The first release ran
// such a manifest without it, and what worked then must go on working.
func IsRedisTranslated(file *config.Cluster) bool { return file.Redis != nil && manifests(file) != nil }

// withoutTranslatedRedis returns a file without such fault tolerance, and with a warning that says why.
func withoutTranslatedRedis(file *config.Cluster, why string) *config.Cluster {
	if !IsRedisTranslated(file) {
		return file
	}
	warning := file.Problem([]string{"head_fault_tolerance"},
		"has no effect, so the head's state is not stored: %s", why)
	warning.Warning = true
	trimmed := *file
	trimmed.Redis = nil
	trimmed.Warnings = append(slices.Clone(file.Warnings), warning)
	return &trimmed
}

// checkCanProtect refuses the keys that the provider, or an operator that makes the pods, would not honour.
func checkCanProtect(file *config.Cluster, inspection provider.Inspection) []config.Problem {
	var problems []config.Problem
	for _, path := range ProtectingKeys(file) {
		switch {
		case !inspection.Protects:
			problems = append(problems, file.Problem(path,
				"this provider, or this version of its plugin, cannot do that"))
		case inspection.Object.Name != "":
			problems = append(problems, file.Problem(path,
				"cannot be honoured with provider.object, where KubeRay makes the pods; remove one of the two"))
		}
	}
	return problems
}

// addProtection adds to a spec what the file's security, head_fault_tolerance and serve keys ask of the provider,
// apart from what is in the nodes' processes.
func (c *Cluster) addProtection(spec *provider.Spec) {
	if policy := c.File.Security.NetworkPolicy; policy != nil {
		spec.NetworkPolicy = &provider.NetworkPolicy{Allow: policy.Allow, OpenPorts: policy.OpenPorts}
	}
	if head := c.HeadType(); head != nil {
		spec.Client = head.Start.Client
	}
	if serve := c.File.Serve; serve != nil {
		spec.Served = []provider.Port{{Name: "serve", Number: serve.HTTPPort}}
		if serve.GRPCPort != 0 {
			spec.Served = append(spec.Served, provider.Port{Name: "grpc", Number: serve.GRPCPort})
		}
	}
}

// SecurityChanged reports whether a head was started with another token or TLS switch than the file has.
func (c *Cluster) SecurityChanged(head provider.Node) bool {
	return head.Tags[TagRevision] != "" && head.Tags[framework.TagSecurity] != framework.SecurityTag(c.File.Security)
}

// RedisChanged reports whether a head keeps its state elsewhere than the file says.
func (c *Cluster) RedisChanged(head provider.Node) bool {
	t := c.HeadType()
	return t != nil && head.Tags[TagRevision] != "" && head.Tags[framework.TagRedis] != t.Start.Tags[framework.TagRedis]
}

// Store returns the name of the store in which the next head keeps its state, or "" if the file names no Redis.
//
// It stays the same when a head is lost. It changes when the user replaces the head, and with anything that the
// workers of the last one could not go on with. It starts with the incarnation, so no two clusters share a store.
func (c *Cluster) Store(r record.Record) string {
	if c.File.Redis == nil {
		return ""
	}
	tags := c.HeadType().Start.Tags
	parts := []string{r.ReplaceHead, tags[framework.TagRedis], tags[framework.TagSecurity]}
	digest := sha256.Sum256(fmt.Append(nil, parts))
	return fmt.Sprintf("%s-%x", r.Incarnation, digest[:4])
}

// UseStore has the head of a request keep its state in a store, unless that is "".
func UseStore(request *provider.CreateRequest, store string) {
	if store == "" {
		return
	}
	request.Tags[TagStore] = store
	request.Template.Process.Env = maps.Clone(request.Template.Process.Env)
	request.Template.Process.Env[framework.StoreEnv] = store
}

// ClearingRequest returns a request for a node that removes all of an incarnation's stores from Redis, and then exits.
// It reports false if the cluster has none.
func (c *Cluster) ClearingRequest(incarnation string) (provider.CreateRequest, bool) {
	clearer, ok := c.Framework.(framework.StoreClearer)
	if !ok || c.File.Redis == nil || incarnation == "" {
		return provider.CreateRequest{}, false
	}
	request := c.CreateRequest(c.HeadType(), 1, nil)
	request.Template.Process = clearer.ClearStores(request.Template.Process)
	UseStore(&request, incarnation+"-")
	delete(request.Tags, TagStore)
	return request, true
}
