package soak

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podscale/podscale/provider"
)

// contested is a second cluster in the namespace, which commands bring up and take down at the same time.
// It takes the folder of its file mounts.
const contested = `{cluster_name: contested, framework: none, file_mounts: {/data: %s}, available_node_types: {
	a: {max_workers: 2, node_config: {image: busybox, command: [sleep], cpu: 1m}}}}`

// clearConflict matches the errors with which a command may give way to another.
var clearConflict = regexp.MustCompile("another `up` or `down`|another command|an `up` has made|" +
	"taken down|there is no cluster")

// contest runs rounds of commands at once until ctx ends, and checks the cluster after each.
func (c *cluster) contest(ctx context.Context, random *rand.Rand) {
	choices := [][]string{{"down", "contested", "--yes"}, {"scale", "contested", "a=0"}}
	for i := range 3 {
		folder := c.t.TempDir()
		file := filepath.Join(c.t.TempDir(), "cluster.yaml")
		must(c.t, os.WriteFile(filepath.Join(folder, "data"), fmt.Append(nil, i), 0o600))
		must(c.t, os.WriteFile(file, fmt.Appendf(nil, contested, folder), 0o600))
		choices = append(choices, []string{"up", "--no-autoscale", file})
	}
	for ctx.Err() == nil {
		outputs := make([]string, 2+random.IntN(2))
		var round sync.WaitGroup
		for i := range outputs {
			args := choices[random.IntN(len(choices))]
			round.Go(func() { outputs[i] = c.outcome(args) })
			time.Sleep(time.Duration(random.IntN(80)) * time.Millisecond) // varies how they overlap
		}
		round.Wait()
		c.count(faultPrefix + "commands at once")
		c.checkRound(outputs)
		time.Sleep(time.Second) // leaves the machine's cores to the autoscalers
	}
}

// outcome runs a command, and returns "COMMAND: ok", "COMMAND: conflict", or else what it has printed.
func (c *cluster) outcome(args []string) string {
	cmd := c.command(c.t.Context(), append(slices.Clone(args), "--timeout=30s")...)
	cmd.Stderr = nil
	out, err := cmd.CombinedOutput()
	switch {
	case err == nil:
		return args[0] + ": ok"
	case clearConflict.Match(out):
		c.count("clear conflicts")
		return args[0] + ": conflict"
	}
	return string(out)
}

// checkRound fails unless the cluster is whole or gone. It cannot judge a round in which the storm has made a command
// fail, or in which no `up` or `down` has succeeded.
func (c *cluster) checkRound(outcomes []string) {
	isUnclear := func(outcome string) bool {
		return !strings.HasSuffix(outcome, ": ok") && !strings.HasSuffix(outcome, ": conflict")
	}
	hasSucceeded := slices.Contains(outcomes, "up: ok") || slices.Contains(outcomes, "down: ok")
	if slices.ContainsFunc(outcomes, isUnclear) || !hasSucceeded {
		return
	}
	serverUp.RLock()
	defer serverUp.RUnlock()
	got := c.contestedObjects()
	var want []string
	configMaps := c.box.Client.CoreV1().ConfigMaps(c.namespace)
	if stored, err := configMaps.Get(c.t.Context(), "podscale-contested-record", metav1.GetOptions{}); err == nil {
		want = []string{"files-" + digestOf(stored) + "-0", "lock", "record", "status"}
	}
	c.count("rounds of commands checked")
	if !slices.Equal(got, want) {
		c.t.Errorf("MIXED UP: after %q there are %v, and there should be %v", outcomes, got, want)
	}
}

func digestOf(record *corev1.ConfigMap) string {
	var content struct{ Files provider.Files }
	_ = json.Unmarshal([]byte(record.Data["record"]), &content) // A damaged record matches no Secret.
	return content.Files.Digest
}

func (c *cluster) contestedObjects() []string {
	out, err := c.box.TryKubectl("", "get", "configmaps,secrets,leases", "-n", c.namespace,
		"-l", provider.TagCluster+"=contested", "-o", "jsonpath={.items[*].metadata.name}")
	if err != nil {
		c.t.Error(err)
	}
	return slices.Sorted(slices.Values(strings.Fields(strings.ReplaceAll(out, "podscale-contested-", ""))))
}
