package autoscaler

import (
	"context"

	"github.com/podscale/podscale/autoscaler/internal/framework"
	"github.com/podscale/podscale/autoscaler/internal/report"
	"github.com/podscale/podscale/autoscaler/internal/spec"
	"github.com/podscale/podscale/internal/holder"
	"github.com/podscale/podscale/provider"
)

// checkHeadFits refuses a file whose new workers could not join the running head, or that takes its Redis away.
func (c *Cluster) checkHeadFits(ctx context.Context, cluster *spec.Cluster) error {
	head, err := c.Head(ctx)
	var key string
	switch {
	case err != nil || head.State != provider.Running:
		return nil // A head that is missing or has not started is made from the new file.
	case cluster.SecurityChanged(head):
		key = "the token or TLS"
	case cluster.RedisChanged(head) && (head.Tags[framework.TagRedis] != "" || !spec.IsRedisTranslated(cluster.File)):
		key = "head_fault_tolerance"
	default:
		return nil
	}
	return provider.Errorf(provider.ErrInvalid, "the file changes %s, which the head %s cannot do while it runs; "+
		"pass --restart-head, which ends what runs on the cluster", key, head.ID)
}

// checkHeadIsProtected refuses a file that asks for a protection which the running head was started without.
// Up would otherwise succeed and leave that head open, since it replaces a head only when told to.
func (c *Cluster) checkHeadIsProtected(ctx context.Context, cluster *spec.Cluster, dryRun bool) error {
	t := cluster.HeadType()
	if t == nil || t.Start.Protection == "" || cluster.Mode.CheckRestartHead() != nil {
		return nil
	}
	head, err := c.Head(ctx)
	if err != nil || head.State != provider.Running || !cluster.HeadChanged(head) {
		return nil // A head that is missing or has not started is made from the new file.
	}
	// Only the head itself can tell, because its image or an envFrom may have set the variable.
	code, err := c.provider.Exec(ctx, provider.ExecRequest{
		Target:  provider.Target{Node: head.ID},
		Command: []string{"sh", "-c", `test -n "$` + t.Start.Protection + `"`},
	})
	if err != nil {
		c.log.Warnf("cannot check that the running head has %s; if it does not, pass --restart-head: %v",
			t.Start.Protection, err)
		return nil
	}
	if code == 1 {
		return provider.Errorf(provider.ErrInvalid, "the file sets %s, and the head %s runs without it; "+
			"pass --restart-head, which ends what runs on the cluster", t.Start.Protection, head.ID)
	}
	if code != 0 || dryRun || !cluster.Protections.Token {
		return nil
	}
	// The autoscaler cannot ask the head, and halts unless it is told.
	return c.provider.SetTags(ctx, head.ID, map[string]string{spec.TagProtection: t.Start.Protection})
}

// checkLeaderProtects refuses a file whose protection the autoscaler that leads, and will stay, is too old to honour.
// That one reads the stored file by itself. It would start an open head, or workers that a policy cuts off.
func (c *Cluster) checkLeaderProtects(ctx context.Context) error {
	protection := spec.ProtectionsOf(c.file).Name()
	if keys := spec.ProtectingKeys(c.file); protection == "" && len(keys) > 0 {
		protection = keys[0][0]
	}
	fault := "ignores the file's " + protection
	if protection == "" {
		fault = "would stop scaling at the file's idle time or lifetime"
	}
	if protection == "" && !c.file.EndsByItself() {
		return nil
	}
	stored, leader, err := report.Read(ctx, c.provider)
	// Only the first release stores a status without its time.
	if err != nil || !holder.IsAutoscaler(leader) || stored.Leader != leader || !stored.ReportedAt.IsZero() {
		return err
	}
	return provider.Errorf(provider.ErrInvalid, "the autoscaler %s is of an earlier podscale, which %s; "+
		"stop it, or replace it with `podscale up -d --autoscaler-image` and this version's image", leader, fault)
}
