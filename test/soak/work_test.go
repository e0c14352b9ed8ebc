package soak

import (
	"fmt"
	"strings"

	"github.com/podscale/podscale/test/sandbox"
)

// startLoad starts the scenario's script on the head, if it has one.
func (c *cluster) startLoad(seed uint64) {
	if c.load != "" {
		start := fmt.Sprintf("cat > /tmp/load.py; python /tmp/load.py %d > /tmp/load.out 2> /tmp/load.err &", seed)
		c.run(c.load, "exec", "soak", "--", "sh", "-c", start)
	}
}

// stopLoad has the script end after its present burst.
func (c *cluster) stopLoad() {
	if c.load != "" {
		c.run("", "exec", "soak", "--", "touch", "/tmp/load.stop")
	}
}

// checkWork fails if podscale deleted a worker while a task ran on it, or if a task began on one that it had deleted.
func (c *cluster) checkWork() {
	if c.load == "" {
		return
	}
	for line := range strings.Lines(c.awaitRuns()) {
		var pod string
		var began, ended float64
		_, err := fmt.Sscan(line, &pod, &began, &ended)
		must(c.t, err)
		c.count("tasks run")
		deleted, gone := c.watcher.deletion(pod)
		at := float64(deleted.UnixNano()) / 1e9
		switch {
		case !gone || c.evicted[pod]:
		case began > at:
			c.t.Errorf("DELETED NODE TOOK WORK: %s went at %.3f, and began a task at %.3f", pod, at, began)
		case ended == 0 || ended > at:
			c.t.Errorf("BUSY NODE DELETED: %s went at %.3f, with a task from %.3f to %.3f", pod, at, began, ended)
		}
	}
	if c.counts["tasks run"] == 0 {
		c.t.Error("no task ran, so nothing shows that busy nodes are safe")
	}
}

// awaitRuns waits for the script to end, and returns its line for each run of a task.
func (c *cluster) awaitRuns() string {
	var report string
	sandbox.Eventually(c.t, func() error {
		report = c.run("", "exec", "soak", "--", "cat", "/tmp/load.out")
		if strings.HasSuffix(report, "done\n") {
			return nil
		}
		return fmt.Errorf("the load has not finished: %s", c.run("", "exec", "soak", "--", "cat", "/tmp/load.err"))
	})
	return strings.TrimSuffix(report, "done\n")
}
