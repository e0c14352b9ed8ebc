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
	// client-go logs what it retries. What a user must know of that comes back as an error.
	klog.SetLogger(funcr.New(func(_, line string) { logrus.WithField("from", "client-go").Debug(line) }, funcr.Options{}))
	plugin.Serve(kubernetes.Open)
}
