package importer

import (
	"cmp"

	"go.yaml.in/yaml/v3"

	doc "github.com/podscale/podscale/internal/document"
)

// These are KubeRay's deletion policies.
const (
	deleteCluster = "DeleteCluster"
	deleteWorkers = "DeleteWorkers"
	deleteSelf    = "DeleteSelf"
	deleteNone    = "DeleteNone"
)

// These are the keys of a job for its two outcomes.
const (
	afterSuccess = "after_success"
	afterFailure = "after_failure"
)

// deletionRule says what is deleted, and how many seconds after one outcome of a job. Each of KubeRay's three ways to
// ask for deletion becomes a list of these.
type deletionRule struct {
	outcome, policy string
	seconds         float64
	// key is where the user asked for the policy.
	key *yaml.Node
}

// convertCleanup sets after_success and after_failure.
func (c *rayJobConverter) convertCleanup(hasSelector bool) {
	rules := c.takeDeletionRules(hasSelector)
	for _, rule := range rules {
		switch {
		case rule.policy == deleteSelf:
			c.warn(rule.key, "translated: DeleteSelf also removes the job's result, with its exit code and log")
		case hasSelector && (rule.policy == deleteCluster || rule.policy == deleteWorkers):
			c.fail(rule.key, "%s is not allowed with clusterSelector, since the cluster is not the job's", rule.policy)
		}
	}
	for _, outcome := range []string{afterSuccess, afterFailure} {
		cleanup := doc.Map()
		if !hasSelector {
			setClusterTimes(cleanup, rules, outcome)
		}
		if self := earliestRule(rules, outcome, deleteSelf); self != nil {
			setFrom(cleanup, "result_minutes", self.seconds/60, self.key)
		}
		if hasEntries(cleanup) {
			doc.Set(c.job, outcome, cleanup)
		}
	}
}

// setClusterTimes says in a cleanup when the cluster and its workers go.
func setClusterTimes(cleanup *yaml.Node, rules []deletionRule, outcome string) {
	cluster := earliestRule(rules, outcome, deleteCluster)
	self := earliestRule(rules, outcome, deleteSelf)
	if self != nil && (cluster == nil || self.seconds < cluster.seconds) { // A RayJob takes its cluster with it.
		cluster = self
	}
	if cluster == nil {
		doc.Set(cleanup, "leave_cluster", true)
	} else {
		setFrom(cleanup, "cluster_minutes", cluster.seconds/60, cluster.key)
	}
	workers := earliestRule(rules, outcome, deleteWorkers)
	if workers != nil && (cluster == nil || workers.seconds < cluster.seconds) {
		setFrom(cleanup, "workers_minutes", workers.seconds/60, workers.key)
	}
}

// earliestRule returns the first rule with a policy to take effect after an outcome, or nil.
func earliestRule(rules []deletionRule, outcome, policy string) *deletionRule {
	var earliest *deletionRule
	for _, rule := range rules {
		if rule.outcome == outcome && rule.policy == policy && (earliest == nil || rule.seconds < earliest.seconds) {
			earliest = &rule
		}
	}
	return earliest
}

// takeDeletionRules removes shutdownAfterJobFinishes, its TTL and deletionStrategy, and returns what they ask for.
func (c *rayJobConverter) takeDeletionRules(hasSelector bool) []deletionRule {
	shutdown, shutdownKey := c.takeSwitch(c.spec, "shutdownAfterJobFinishes")
	ttl, ttlKey := c.takeNumber(c.spec, "ttlSecondsAfterFinished", 0)
	strategyKey, strategy := c.takeSection(c.spec, "deletionStrategy")
	defer c.settleBy(rayJobFields, strategy, rayJobStrategy)
	listKey, list := doc.Take(strategy, "deletionRules")
	policies := c.takeOutcomePolicies(strategy, ttl)
	if ttl > 0 && !shutdown && len(policies) == 0 {
		c.warn(ttlKey, "has no effect: it delays shutdownAfterJobFinishes, which is off")
	}
	switch {
	case hasEntries(list) && (shutdown || len(policies) > 0):
		c.fail(listKey, "cannot be combined with shutdownAfterJobFinishes, onSuccess or onFailure; keep only one")
	case len(doc.Items(list)) > 0:
		return c.convertRuleList(listKey, list)
	case len(policies) == 2:
		for _, rule := range policies {
			if shutdown && rule.policy == deleteNone {
				c.fail(rule.key, "keeps the cluster, and shutdownAfterJobFinishes removes it; keep only one")
			}
		}
		return policies
	case strategy != nil:
		c.fail(strategyKey, "needs a list under deletionRules, or both onSuccess and onFailure")
	case shutdown && hasSelector:
		c.warn(shutdownKey, "has no effect: the cluster of clusterSelector stays, as under KubeRay")
	case shutdown:
		return []deletionRule{
			{outcome: afterSuccess, policy: deleteCluster, seconds: ttl, key: shutdownKey},
			{outcome: afterFailure, policy: deleteCluster, seconds: ttl, key: shutdownKey},
		}
	}
	return nil
}

// takeOutcomePolicies removes the older form of a strategy, onSuccess and onFailure, which wait for the job's TTL.
func (c *rayJobConverter) takeOutcomePolicies(strategy *yaml.Node, ttl float64) []deletionRule {
	var rules []deletionRule
	for _, field := range []struct{ name, section, outcome string }{
		{"onSuccess", rayJobOnSuccess, afterSuccess},
		{"onFailure", rayJobOnFailure, afterFailure},
	} {
		key, value := c.takeSection(strategy, field.name)
		if value == nil {
			continue
		}
		rule := deletionRule{outcome: field.outcome, seconds: ttl}
		rule.policy, rule.key = c.takePolicy(value, key)
		rules = append(rules, rule)
		c.settleBy(rayJobFields, value, field.section)
	}
	return rules
}

func (c *rayJobConverter) convertRuleList(listKey, list *yaml.Node) []deletionRule {
	var rules []deletionRule
	for _, item := range doc.Items(list) {
		itemKey := cmp.Or(doc.Key(item, "policy"), doc.Key(item, "condition"), listKey)
		var rule deletionRule
		rule.policy, rule.key = c.takePolicy(item, itemKey)
		conditionKey, condition := c.takeSection(item, "condition")
		rule.outcome = c.takeOutcome(condition, cmp.Or(conditionKey, itemKey))
		rule.seconds, _ = c.takeNumber(condition, "ttlSeconds", 0)
		rules = append(rules, rule)
		c.settleBy(rayJobFields, condition, rayJobCondition)
		c.settleBy(rayJobFields, item, rayJobRule)
	}
	return rules
}

// takePolicy removes the required key policy. If it is missing, the mistake is reported at parentKey.
func (c *rayJobConverter) takePolicy(parent, parentKey *yaml.Node) (policy string, key *yaml.Node) {
	key = cmp.Or(doc.Key(parent, "policy"), parentKey)
	if doc.Text(parent, "policy") == "" {
		c.fail(key, "needs a policy, such as %s", deleteCluster)
	}
	return c.takeChoice(parent, "policy", deleteNone, deleteCluster, deleteWorkers, deleteSelf), key
}

// takeOutcome removes the status from a rule's condition. KubeRay tells the failure of Ray's job from that of the
// whole RayJob, and podscale has one cleanup for both.
func (c *rayJobConverter) takeOutcome(condition, conditionKey *yaml.Node) string {
	hasJobStatus := doc.Text(condition, "jobStatus") != ""
	hasDeploymentStatus := doc.Text(condition, "jobDeploymentStatus") != ""
	if hasJobStatus == hasDeploymentStatus {
		c.fail(conditionKey, "needs a condition with either jobStatus or jobDeploymentStatus")
	}
	c.takeChoice(condition, "jobDeploymentStatus", "Failed")
	status := c.takeChoice(condition, "jobStatus", "FAILED", "SUCCEEDED")
	if status == "SUCCEEDED" {
		return afterSuccess
	}
	return afterFailure
}
