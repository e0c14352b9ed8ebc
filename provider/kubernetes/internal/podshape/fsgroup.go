package podshape

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/podscale/podscale/provider/kubernetes/internal/podnode"
	"github.com/podscale/podscale/provider/kubernetes/internal/settings"
)

// A new disk belongs to root. With an fsGroup, the kubelet gives the disk to that group and adds the pod's user to it.
const (
	// usersGroup is the group "users", which most images know, and to which Ray's user belongs.
	usersGroup = 100
	// Redis's entry point drops every group but that of the image's own user, so no other one will do for it.
	redisGroup       = 999
	alpineRedisGroup = 1000
)

// createdClaims names the claims that podscale creates for the provider block's volumes.
func (s *Shaper) createdClaims() []string {
	var claims []string
	for _, volume := range s.NewVolumes {
		claims = append(claims, volume.Claim)
	}
	return claims
}

// needsGroup reports whether a pod has no fsGroup, and writes to some of ownClaims and to no other claim.
// An fsGroup changes the files of every claim that a pod can write to, and other people's are not podscale's to change.
func needsGroup(pod *corev1.Pod, ownClaims []string) bool {
	writesOwn := false
	for _, volume := range pod.Spec.Volumes {
		source := volume.PersistentVolumeClaim
		if source == nil || source.ReadOnly {
			continue
		}
		if !slices.Contains(ownClaims, source.ClaimName) {
			return false
		}
		writesOwn = true
	}
	isWindows := pod.Spec.OS != nil && pod.Spec.OS.Name == corev1.Windows
	return writesOwn && groupOf(pod) == nil && !isWindows
}

// companionGroup returns the fsGroup for a companion, and whether it is to get one. It follows the patches for all
// nodes: pods that share a volume must agree on its group, and a namespace that refuses fixed ids does so for all pods.
func (s *Shaper) companionGroup(c *Companion) (group int64, wanted bool) {
	node := &corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: settings.MainContainer}}}}
	setGroup(node, usersGroup)
	ofNodes := groupOf(s.previewPatches(node, "", ""))
	switch {
	case ofNodes == nil:
		return 0, false
	case c.Preset != settings.PresetRedis || c.Volume == nil:
		return *ofNodes, needsGroup(c.Template, s.createdClaims())
	}
	group = redisGroup
	if strings.Contains(podnode.Main(c.Template).Image, "alpine") {
		group = alpineRedisGroup
	}
	// Redis's group must not take a shared volume away from the nodes.
	isCreated := slices.Contains(s.createdClaims(), c.Volume.Claim)
	return group, isCreated && needsGroup(c.Template, []string{c.Volume.Claim})
}

func groupOf(pod *corev1.Pod) *int64 {
	if pod.Spec.SecurityContext == nil {
		return nil
	}
	return pod.Spec.SecurityContext.FSGroup
}

func setGroup(pod *corev1.Pod, group int64) {
	pod.Spec.SecurityContext = cmp.Or(pod.Spec.SecurityContext, &corev1.PodSecurityContext{})
	security := pod.Spec.SecurityContext
	security.FSGroup = &group
	// By default the kubelet would walk through all of a volume's files each time that a pod starts.
	security.FSGroupChangePolicy = cmp.Or(security.FSGroupChangePolicy, new(corev1.FSGroupChangeOnRootMismatch))
}
