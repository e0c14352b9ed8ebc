package podnode

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestAFaultKeepsAContainersOwnOutputApartFromWhatMayBeStored(t *testing.T) {
	for reason, isOutput := range map[string]bool{"Error": true, "OOMKilled": true, "StartError": false} {
		ended := &corev1.ContainerStateTerminated{ExitCode: 137, Reason: reason, Message: "some words"}
		pod := &corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "main"}}}}
		pod.Status.ContainerStatuses = []corev1.ContainerStatus{
			{Name: "main", State: corev1.ContainerState{Terminated: ended}},
		}
		fault := From(pod).Fault
		storable := fault.Message
		if fault.Summary != "" {
			storable = fault.Summary
		}
		if (fault.Output == ended.Message) != isOutput || strings.Contains(storable, ended.Message) == isOutput {
			t.Errorf("%s: got %+v", reason, fault)
		}
	}
}
