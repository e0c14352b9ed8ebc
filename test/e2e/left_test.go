package e2e

import "testing"

func TestUpThatGivesUpDoesNotCallAPendingNodeRunning(t *testing.T) {
	u := onControlPlane(t)
	running := u.start("up", u.file(`
cluster_name: c
framework: none
head_node_type: head
available_node_types: {head: {node_config: {image: busybox, node_selector: {pool: none}}}}`), "--metrics-address=0")
	running.await("unschedulable")
	running.abandon()
	contains(t, running.String(), "cluster c is still there, with 1 node pending;")
}
