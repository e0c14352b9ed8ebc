package kueue

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/podscale/podscale/provider"
)

// longestReason bounds what a fault quotes of Kueue's reason, in bytes.
const longestReason = 500

// Kueue's reasons are prose and no API. One that these do not match counts as worth waiting for.
var (
	// neverAdmits matches the reasons that hold for every flavor.
	neverAdmits = regexp.MustCompile(`unavailable in ClusterQueue|Queue \S+ (doesn't exist|not found)|` +
		`doesn't match ClusterQueue selector`)
	// flavorNeverFits and flavorIsFull capture the name of a flavor.
	flavorNeverFits = regexp.MustCompile(`insufficient quota for \S+ in flavor ([\w.-]+)|` +
		`untolerated taint .*? in flavor ([\w.-]+)|flavor (\S+) doesn't match node affinity`)
	flavorIsFull = regexp.MustCompile(`insufficient unused quota for \S+ in flavor ([\w.-]+)`)
	// podSet starts the part of a reason that is about the pods of one shape.
	podSet = regexp.MustCompile(`couldn't assign flavors to pod set \S+: `)
)

// Verdict returns the fault of a pod in a queue, given the reason that Kueue has for not admitting it.
func Verdict(queue, reason string) *provider.Fault {
	plain := podSet.ReplaceAllString(reason, "")
	plain = strings.ToValidUTF8(plain[:min(len(plain), longestReason)], "")
	// Kueue shortens a long Event, and the flavors that are only full come last.
	isWhole := !strings.HasSuffix(reason, "...")
	if neverAdmits.MatchString(reason) || isWhole && slices.ContainsFunc(podSet.Split(reason, -1), fitsNoFlavor) {
		message := fmt.Sprintf("Kueue can never admit it from the queue %q: %s", queue, plain)
		return &provider.Fault{Kind: provider.Inadmissible, Message: message}
	}
	message := fmt.Sprintf("Kueue holds it in the queue %q: %s", queue, plain)
	return &provider.Fault{Kind: provider.Queued, Message: message}
}

// fitsNoFlavor reports whether every flavor that a reason names is ruled out for good.
func fitsNoFlavor(reason string) bool {
	ruledOut := map[string]bool{}
	for _, match := range flavorNeverFits.FindAllStringSubmatch(reason, -1) {
		ruledOut[strings.Join(match[1:], "")] = true
	}
	for _, match := range flavorIsFull.FindAllStringSubmatch(reason, -1) {
		if !ruledOut[match[1]] {
			return false
		}
	}
	return len(ruledOut) > 0
}
