package podshape

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/podscale/podscale/provider/kubernetes/internal/names"
	"github.com/podscale/podscale/provider/kubernetes/internal/podnode"
	"github.com/podscale/podscale/provider/kubernetes/internal/settings"
)

// Companion is a checked companion together with its finished pod.
type Companion struct {
	*settings.Companion
	// Template is the pod of the companion's Deployment or Job, apart from the defaults that FinalPod adds.
	// It is nil if the companion only has an address.
	Template *corev1.Pod

	// Unfitted leaves out the defaults that the clouds call for, such as an fsGroup. It is for a companion that runs
	// without them since an earlier release, and that they would restart.
	Unfitted bool

	// fitted is Template with those defaults. It is nil if the companion needs none.
	fitted *corev1.Pod
	// runHash is a hash of what a Job does. The Job runs again when it changes.
	runHash string
}

func (s *Shaper) buildCompanion(checked *settings.Companion) *Companion {
	c := &Companion{Companion: checked}
	if c.BasePod == nil {
		return c
	}
	c.Template = c.BasePod.DeepCopy()
	pod := c.Template
	annotateMainContainer(pod)
	reportLogsOnError(podnode.Main(pod))
	mountClaims(pod, c.ClaimMounts...)
	c.applyPreset()
	c.addPortsAndProbes()
	c.setAccount()
	c.addSidecars()
	tolerateAccelerators(pod)
	if c.Kind == settings.KindJob {
		discourageEviction(pod)
		pod.Spec.RestartPolicy = cmp.Or(pod.Spec.RestartPolicy, corev1.RestartPolicyNever)
	}
	s.addCompanionEnv(c)
	c.fitted = s.fitCompanionToCloud(c)
	return c
}

// NeedsFitting reports whether Unfitted makes a difference to the companion.
func (c *Companion) NeedsFitting() bool { return c.fitted != nil }

// pods returns each form of the companion's pod, for a change that all of them need.
func (c *Companion) pods() []*corev1.Pod {
	return slices.DeleteFunc([]*corev1.Pod{c.Template, c.fitted}, func(pod *corev1.Pod) bool { return pod == nil })
}

// FinalPod returns a copy of the pod that the companion runs.
func (c *Companion) FinalPod() *corev1.Pod {
	if c.NeedsFitting() && !c.Unfitted {
		return c.fitted.DeepCopy()
	}
	return c.Template.DeepCopy()
}

// addCompanionEnv gives a companion's containers the addresses of the other companions and of the head,
// and sets its runHash.
//
// Adding another companion to the file must not run a finished Job again, nor restart Redis and lose its data.
// So only the addresses that the pod refers to count towards runHash, and a preset without sidecars gets only those.
func (s *Shaper) addCompanionEnv(c *Companion) {
	text, _ := json.Marshal([]any{c.Template, c.Completions})
	hashed := []string{string(text)}
	env := s.addressEnv(c.Companion)
	var referenced []corev1.EnvVar
	for _, variable := range env {
		if strings.Contains(string(text), variable.Name) {
			referenced = append(referenced, variable)
			hashed = append(hashed, variable.Name, variable.Value)
		}
	}
	c.runHash = names.Hash(hashed...)
	if c.Preset != "" && len(c.Sidecars) == 0 {
		env = referenced
	}
	addEnvToAllContainers(c.Template, append(env,
		corev1.EnvVar{Name: "PODSCALE_CLUSTER", Value: escape(string(s.Cluster))},
		corev1.EnvVar{Name: "PODSCALE_HEAD_ADDRESS", Value: s.Cluster.Head()},
	))
}

func (c *Companion) addPortsAndProbes() {
	main := podnode.Main(c.Template)
	for _, port := range c.ServicePorts {
		declared := slices.ContainsFunc(main.Ports, func(p corev1.ContainerPort) bool {
			return p.ContainerPort == port.Port || p.Name == port.Name
		})
		if !declared {
			main.Ports = append(main.Ports, corev1.ContainerPort{
				Name:          port.Name,
				ContainerPort: port.Port,
				Protocol:      port.Protocol,
			})
		}
	}
	main.ReadinessProbe = cmp.Or(c.Readiness, main.ReadinessProbe)
	main.LivenessProbe = cmp.Or(c.Liveness, main.LivenessProbe)
	main.StartupProbe = cmp.Or(c.Startup, main.StartupProbe)
	if port := c.ProbePort(); main.ReadinessProbe == nil && port != 0 {
		main.ReadinessProbe = tcpReadinessProbe(intstr.FromInt32(port))
	}
}

func (c *Companion) setAccount() {
	switch {
	case len(c.Rules) > 0:
		c.Template.Spec.ServiceAccountName = c.ObjectName
	case c.ServiceAccount != "":
		c.Template.Spec.ServiceAccountName = c.ServiceAccount
	}
}

func (c *Companion) addSidecars() {
	spec := &c.Template.Spec
	for _, sidecar := range c.Sidecars {
		// The user cannot know the names of the volumes that podscale adds, so by default a sidecar gets the
		// mounts of the main container.
		if len(sidecar.VolumeMounts) == 0 {
			sidecar.VolumeMounts = slices.Clone(podnode.Main(c.Template).VolumeMounts)
		}
		if c.Kind == settings.KindJob {
			// Kubernetes stops a native sidecar when the main container exits, which lets the Job finish.
			sidecar.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
			spec.InitContainers = append(spec.InitContainers, sidecar)
		} else {
			spec.Containers = append(spec.Containers, sidecar)
		}
	}
}

// SharedClaims returns the names of the claims that a companion mounts, except for that of its own volume.
func (c *Companion) SharedClaims() []string {
	if c.Template == nil {
		return nil
	}
	return slices.DeleteFunc(Claims(c.Template), func(claim string) bool {
		return c.Volume != nil && claim == c.Volume.Claim
	})
}
