package podshape

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/kueue"
	"github.com/podscale/podscale/provider/kubernetes/internal/names"
	"github.com/podscale/podscale/provider/kubernetes/internal/podnode"
	"github.com/podscale/podscale/provider/kubernetes/internal/settings"
)

const (
	// DriverGate is the scheduling gate that holds a driver's pod until its UID has been stored.
	DriverGate = provider.ReservedPrefix + "driver"
	// neverReady is a readiness gate that nothing sets. It keeps a driver out of the Services that select its labels.
	neverReady = provider.ReservedPrefix + "serves"
)

// namesHead matches the values of the labels by which Services select a head.
var namesHead = regexp.MustCompile(`(^|[-_.])(head|headgroup|scheduler)$`)

// Driver builds the pod of a job's driver, with no owner. It returns nil if any problem is more than a warning.
func (s *Shaper) Driver(ref provider.DriverRef, template provider.DriverTemplate) (*corev1.Pod, []provider.Problem) {
	blueprint, found := s.Blueprint(template.Template)
	var problems []provider.Problem
	if template.Type == provider.DriverType { // Those of a node type are reported for that type.
		for _, problem := range found {
			problem.Path = append([]string{"node_config"}, problem.Path...)
			problems = append(problems, problem)
		}
	}
	logMount, logProblems := s.LogMount(template.LogVolume)
	problems = append(problems, logProblems...)
	if blueprint == nil || len(logProblems) > 0 {
		return nil, problems
	}

	job := names.Job(ref.JobRef)
	pod := withPodName(blueprint.Pod, job.Driver(ref.Attempt))
	pod.Name = job.Driver(ref.Attempt)
	// A template that has a command of its own is not meant to run its image's entry point.
	if main := podnode.Main(pod); len(blueprint.Shape.Command) > 0 && len(main.Command) == 0 {
		main.Command, main.Args = main.Args, nil
	}
	claimsToEphemeral(pod, blueprint.Claims)
	if template.Type != provider.DriverType {
		removeNodeTraits(pod, template.WithoutAccelerators)
	}
	if template.Role == provider.Head {
		s.preferHeadsMachine(pod)
	}
	if template.LogVolume != "" {
		s.mountLog(pod, logMount)
	}
	holdAndReportStart(pod)
	tags := job.Labels(names.ComponentDriver)
	tags[provider.TagCluster] = string(s.Cluster)
	for _, key := range []string{provider.TagQueue, provider.TagGang, provider.TagGangSize} {
		if value := template.Tags[key]; value != "" {
			tags[key] = value
		}
	}
	podnode.SetTags(pod, tags)
	joinGroup(pod, s.Cluster, tags, provider.DriverType, 1)
	return pod, problems
}

// removeNodeTraits takes out of a node's pod what is only right while it runs the node's own process.
func removeNodeTraits(pod *corev1.Pod, withoutAccelerators bool) {
	maps.DeleteFunc(pod.Labels, func(key, value string) bool {
		return namesHead.MatchString(value) && !strings.HasPrefix(key, kueue.Group)
	})
	pod.Spec.Hostname = ""
	pod.Spec.Subdomain = ""
	for i := range pod.Spec.Containers {
		pod.Spec.Containers[i].Ports = nil
	}
	main := podnode.Main(pod)
	main.LivenessProbe = nil
	main.Lifecycle = nil
	if withoutAccelerators {
		isAccelerator := func(name corev1.ResourceName, _ resource.Quantity) bool {
			return !slices.Contains([]string{"", "CPU", "memory"}, rayName(name))
		}
		maps.DeleteFunc(main.Resources.Requests, isAccelerator)
		maps.DeleteFunc(main.Resources.Limits, isAccelerator)
	}
}

// claimsToEphemeral has Kubernetes make the claims that each node has for itself, and remove them with the pod.
func claimsToEphemeral(pod *corev1.Pod, claims []corev1.PersistentVolumeClaim) {
	for _, template := range claims {
		claim := withPodName(&template, pod.Name)
		for i, volume := range pod.Spec.Volumes {
			if source := volume.PersistentVolumeClaim; source != nil && source.ClaimName == claim.Name {
				own := &corev1.PersistentVolumeClaimTemplate{Spec: claim.Spec}
				pod.Spec.Volumes[i].VolumeSource = corev1.VolumeSource{
					Ephemeral: &corev1.EphemeralVolumeSource{VolumeClaimTemplate: own},
				}
			}
		}
	}
}

// preferHeadsMachine spares an image pull, and lets the driver mount a disk that the head has mounted.
func (s *Shaper) preferHeadsMachine(pod *corev1.Pod) {
	if pod.Spec.HostNetwork { // The two would compete for ports.
		return
	}
	head := &metav1.LabelSelector{MatchLabels: map[string]string{
		provider.TagCluster: names.LabelValue(string(s.Cluster)),
		provider.TagRole:    string(provider.Head),
	}}
	pod.Spec.Affinity = cmp.Or(pod.Spec.Affinity, &corev1.Affinity{})
	affinity := cmp.Or(pod.Spec.Affinity.PodAffinity, &corev1.PodAffinity{})
	pod.Spec.Affinity.PodAffinity = affinity
	term := corev1.PodAffinityTerm{LabelSelector: head, TopologyKey: corev1.LabelHostname}
	affinity.PreferredDuringSchedulingIgnoredDuringExecution = append(
		affinity.PreferredDuringSchedulingIgnoredDuringExecution,
		corev1.WeightedPodAffinityTerm{Weight: 100, PodAffinityTerm: term})
}

func (s *Shaper) mountLog(pod *corev1.Pod, mount settings.Mount) {
	mountClaims(pod, mount)
	if needsGroup(pod, s.createdClaims()) {
		setGroup(pod, usersGroup)
	}
}

// holdAndReportStart makes the pod's status tell whether the command has started: by the probe while the process runs,
// and afterwards by the termination message.
func holdAndReportStart(pod *corev1.Pod) {
	main := podnode.Main(pod)
	main.TerminationMessagePath = provider.DriverStartedFile
	main.TerminationMessagePolicy = corev1.TerminationMessageReadFile
	main.StartupProbe = patientStartupProbe([]string{"sh", "-c", "test -s " + provider.DriverStartedFile})
	main.ReadinessProbe = nil
	main.TTY = false
	pod.Spec.RestartPolicy = corev1.RestartPolicyNever
	if !kueue.IsQueued(pod) { // Kueue can be set to evict a pod that is not ready.
		pod.Spec.ReadinessGates = append(pod.Spec.ReadinessGates, corev1.PodReadinessGate{ConditionType: neverReady})
	}
	pod.Spec.SchedulingGates = append(pod.Spec.SchedulingGates, corev1.PodSchedulingGate{Name: DriverGate})
	if machine := pod.Spec.NodeName; machine != "" { // A pod with a gate cannot name its machine.
		pod.Spec.NodeName = ""
		term := corev1.NodeSelectorTerm{MatchFields: requireValue(metav1.ObjectNameField, machine)}
		pod.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{
				NodeSelectorTerms: []corev1.NodeSelectorTerm{term},
			},
		}}
	}
}

// InputParts splits a job's inputs into the contents of its Secrets.
func InputParts(inputs []byte) [][]byte { return slices.Collect(slices.Chunk(inputs, partSize)) }

// mountInputs gives a container a job's inputs, and a folder to unpack them in.
func mountInputs(pod *corev1.Pod, main *corev1.Container, inputs provider.JobInputs) {
	const inputsVolume, scratchVolume = "podscale-inputs", "podscale-job"
	parts := &corev1.ProjectedVolumeSource{}
	for index := 0; index*partSize < inputs.Size; index++ {
		parts.Sources = append(parts.Sources, corev1.VolumeProjection{Secret: &corev1.SecretProjection{
			LocalObjectReference: corev1.LocalObjectReference{Name: names.Job(inputs.JobRef).Inputs(index)},
			Items:                []corev1.KeyToPath{{Key: PartKey, Path: fmt.Sprintf("%04d", index)}},
		}})
	}
	scratch := &corev1.EmptyDirVolumeSource{}
	pod.Spec.Volumes = append(pod.Spec.Volumes,
		corev1.Volume{Name: inputsVolume, VolumeSource: corev1.VolumeSource{Projected: parts}},
		corev1.Volume{Name: scratchVolume, VolumeSource: corev1.VolumeSource{EmptyDir: scratch}},
	)
	main.VolumeMounts = append(main.VolumeMounts,
		corev1.VolumeMount{Name: inputsVolume, MountPath: provider.JobInputsDir, ReadOnly: true},
		corev1.VolumeMount{Name: scratchVolume, MountPath: provider.JobScratchDir},
	)
}
