package autoscaler

import (
	"context"
	"crypto/tls"
	"fmt"
	"time"

	"github.com/podscale/podscale/autoscaler/internal/framework"
	"github.com/podscale/podscale/autoscaler/internal/record"
	"github.com/podscale/podscale/config"
	"github.com/podscale/podscale/provider"
)

const codeCertificate = "certificate"

// addCertificates warns of the certificates that end soon. A user who may not read them gets no warning.
func (c *Cluster) addCertificates(ctx context.Context, r record.Record, status *Status) {
	file, _ := c.loader.ParseRecord(r)
	if file == nil || !file.Security.TLS {
		return
	}
	credentials, _ := framework.Credentials(ctx, c.provider)
	shared, err := tls.X509KeyPair(credentials.Certificate, credentials.Key)
	if err != nil {
		return
	}
	nodes, _ := c.provider.List(ctx, provider.Filter{})
	terms := certificateTerms{
		issued: shared.Leaf.NotBefore, ends: shared.Leaf.NotAfter, perNode: file.Framework == config.Ray,
	}
	for _, message := range terms.warnings(nodes, c.clock.Now()) {
		status.Reasons = append(status.Reasons, Reason{Code: codeCertificate, Message: message})
	}
}

// certificateTerms describes the certificate that a cluster's clients share.
type certificateTerms struct {
	issued, ends time.Time
	// perNode says that each node gets one of its own as it starts. Otherwise it keeps the shared one of that moment.
	perNode bool
}

// endOf returns the latest time until which a node's certificate can last.
func (t certificateTerms) endOf(node provider.Node) time.Time {
	switch {
	case t.perNode:
		return node.Created.Add(provider.CertificateLifetime)
	case node.Created.Before(t.ends.Add(-provider.CertificateLifetime - time.Minute)):
		return t.issued.Add(provider.RenewBefore) // Its certificate has been renewed since, and so was near its end.
	}
	return t.ends
}

func (t certificateTerms) warnings(nodes []provider.Node, now time.Time) []string {
	describe := func(end time.Time) string {
		if end.Before(now) {
			return "ended on " + end.UTC().Format(time.DateOnly)
		}
		return "ends by " + end.UTC().Format(time.DateOnly)
	}
	soon := now.Add(provider.RenewBefore)
	if t.ends.Before(soon) {
		return []string{"the certificate of the cluster's clients " + describe(t.ends) + "; `podscale up` renews it"}
	}
	var first provider.Node
	count := 0
	for _, node := range nodes {
		if t.endOf(node).Before(soon) {
			count++
			if count == 1 || node.Created.Before(first.Created) {
				first = node
			}
		}
	}
	if count == 0 {
		return nil
	}
	message := fmt.Sprintf("the certificate of node %s %s; `podscale nodes terminate` replaces the node with one that "+
		"has a new certificate", first.ID, describe(t.endOf(first)))
	if count > 1 {
		message += fmt.Sprintf(" (%d nodes need that)", count)
	}
	return []string{message}
}
