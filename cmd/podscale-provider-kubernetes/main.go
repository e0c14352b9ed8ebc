// Command podscale-provider-kubernetes is the plugin through which podscale runs nodes as pods.
package main

import (
	"github.com/go-logr/logr/funcr"
	"github.com/sirupsen/logrus"
	"k8s.io/klog/v2"

	"github.com/podscale/podscale/internal/heap"
	"github.com/podscale/podscale/plugin"
	"github.com/podscale/podscale/provider/kubernetes"
)

func main() {
	defer heap.Tune()()
	// client-go logs every retry. That is debug output, because a failure that matters is also returned as an error.
	logDebug := func(_, line string) { logrus.WithField("from", "client-go").Debug(line) }
	klog.SetLogger(funcr.New(logDebug, funcr.Options{}))
	plugin.Serve(kubernetes.Open)
}
