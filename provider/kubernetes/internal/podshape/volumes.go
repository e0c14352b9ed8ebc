package podshape

import (
	"cmp"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/podscale/podscale/internal/document"
	"github.com/podscale/podscale/provider/kubernetes/internal/names"
)

// Storage is a volume that outlives its cluster. With no source it comes from the default storage class.
type Storage struct {
	NFS              *corev1.NFSVolumeSource             `json:"nfs" doc:"An NFS export: {server, path}."`
	PersistentVolume *corev1.PersistentVolumeSpec        `json:"persistent_volume" doc:"The spec of any other PersistentVolume."`
	StorageClass     *string                             `json:"storage_class" doc:"The class that provides it."`
	Claim            string                              `json:"claim" doc:"A claim that exists. It is never deleted."`
	Size             *resource.Quantity                  `json:"size" doc:"How much to ask for."`
	AccessModes      []corev1.PersistentVolumeAccessMode `json:"access_modes" doc:"Default: ReadWriteMany, and ReadWriteOnce for a companion's own."`
	MountPath        string                              `json:"mount_path" doc:"Where it is mounted."`
	ReadOnly         bool                                `json:"read_only" doc:"Mounts it read-only."`
}

// Volume is an entry of provider.volumes.
type Volume struct {
	Storage   `json:",inline"`
	NodeTypes []string `json:"node_types" doc:"The types that mount it. Default: all."`
}

var (
	legalName   = regexp.MustCompile(`^[a-z]([a-z0-9_-]{0,38}[a-z0-9])?$`)
	accessModes = []string{"ReadWriteMany", "ReadWriteOnce", "ReadOnlyMany", "ReadWriteOncePod"}
	// nominalSize is for a volume that is there already, whose size Kubernetes only matches up.
	nominalSize = resource.MustParse("1Gi")
)

// checkName checks a key that becomes a part of objects' names.
func checkName(r *report, path []string) bool {
	name := path[len(path)-1]
	if !legalName.MatchString(name) {
		r.fail(path, "%q is not allowed: a name has up to 40 lower-case letters, digits, '-' and '_', and starts with a letter", name)
	}
	return legalName.MatchString(name)
}

func (s *Shaper) readVolumes(r *report) {
	for _, name := range slices.Sorted(maps.Keys(s.Settings.Volumes)) {
		volume, path := s.Settings.Volumes[name], []string{"volumes", name}
		if checkName(r, path) {
			s.provide(r, path, &volume.Storage, "volume-"+name, corev1.ReadWriteMany)
		}
		if len(volume.NodeTypes) > 0 && volume.MountPath == "" {
			r.fail(at(path, "mount_path"), "missing; say where the nodes mount it")
		}
		s.Settings.Volumes[name] = volume
	}
}

// provide checks a volume, lists its objects in s.Data, and sets its Claim.
func (s *Shaper) provide(r *report, keys []string, v *Storage, name string, usualMode corev1.PersistentVolumeAccessMode) {
	if v.MountPath != "" && !path.IsAbs(v.MountPath) {
		r.fail(at(keys, "mount_path"), "%q must start with a slash", v.MountPath)
	}
	for _, mode := range v.AccessModes {
		if !slices.Contains(accessModes, string(mode)) {
			r.fail(at(keys, "access_modes"), "unknown mode %q%s", mode, document.Suggest(string(mode), accessModes))
		}
	}
	sources := slices.DeleteFunc([]bool{v.NFS != nil, v.PersistentVolume != nil, v.StorageClass != nil, v.Claim != ""}, func(given bool) bool { return !given })
	switch {
	case len(sources) > 1:
		r.fail(keys, "needs only one of nfs, persistent_volume, storage_class and claim")
	case v.Size != nil && v.Size.Sign() <= 0:
		r.fail(at(keys, "size"), "must be above 0")
	case v.NFS != nil && (v.NFS.Server == "" || !path.IsAbs(v.NFS.Path)):
		r.fail(at(keys, "nfs"), "needs a server, and a path that starts with a slash")
	case v.Claim != "":
		s.checkExistingClaim(r, at(keys, "claim"), v.Claim)
		if v.Size != nil || v.AccessModes != nil {
			r.warn(at(keys, "claim"), "exists already, so size and access_modes have no effect")
		}
	case v.Size == nil && v.NFS == nil && v.PersistentVolume == nil:
		r.fail(at(keys, "size"), "missing; a volume from a storage class needs one, such as 10Gi")
	default:
		v.Claim = s.Cluster.Own(strings.ReplaceAll(name, "_", "-"))
		s.take(r, keys, "PersistentVolumeClaim", v.Claim)
		s.Data = append(s.Data, s.storageObjects(v, usualMode)...)
	}
}

func (s *Shaper) checkExistingClaim(r *report, keys []string, claim string) {
	r.invalid(keys, claim, validation.IsDNS1123Subdomain(claim))
	s.ExistingClaims = append(s.ExistingClaims, claim)
	if strings.HasPrefix(claim, s.Cluster.Own("volume-")) || strings.HasPrefix(claim, s.Cluster.Own("companion-")) {
		r.fail(keys, "%s is this cluster's own, which `down --volumes` deletes; describe it as you did when it was made", claim)
	}
}

func (s *Shaper) storageObjects(v *Storage, usualMode corev1.PersistentVolumeAccessMode) []Object {
	spec := cmp.Or(v.PersistentVolume.DeepCopy(), &corev1.PersistentVolumeSpec{PersistentVolumeSource: corev1.PersistentVolumeSource{NFS: v.NFS}})
	size, given := spec.Capacity[corev1.ResourceStorage]
	if v.Size != nil || !given {
		size = *cmp.Or(v.Size, &nominalSize)
	}
	if len(v.AccessModes) == 0 {
		if v.AccessModes = spec.AccessModes; len(v.AccessModes) == 0 {
			v.AccessModes = []corev1.PersistentVolumeAccessMode{usualMode}
		}
	}
	claim := &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Name: v.Claim}, Spec: corev1.PersistentVolumeClaimSpec{
		AccessModes: v.AccessModes, StorageClassName: v.StorageClass, Resources: corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: size}},
	}}
	if v.NFS == nil && v.PersistentVolume == nil {
		return []Object{claim}
	}
	// Each names the other, and the class is spelt out even if it is none: else the default class would provide a volume of its own.
	spec.Capacity, spec.AccessModes = corev1.ResourceList{corev1.ResourceStorage: size}, v.AccessModes
	spec.ClaimRef = &corev1.ObjectReference{Namespace: s.Namespace, Name: v.Claim}
	spec.PersistentVolumeReclaimPolicy = cmp.Or(spec.PersistentVolumeReclaimPolicy, corev1.PersistentVolumeReclaimRetain)
	claim.Spec.VolumeName = v.Claim + "-" + names.Hash(s.Namespace, string(s.Cluster), v.Claim)
	claim.Spec.StorageClassName, claim.Spec.VolumeMode = &spec.StorageClassName, spec.VolumeMode
	return []Object{&corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: claim.Spec.VolumeName}, Spec: *spec}, claim}
}

// mountVolumes gives a node the shared volumes of its type.
func (s *Shaper) mountVolumes(r *report, pod *corev1.Pod, main *corev1.Container, nodeType string) {
	for _, name := range slices.Sorted(maps.Keys(s.Settings.Volumes)) {
		if v := s.Settings.Volumes[name]; v.MountPath != "" && (v.NodeTypes == nil || slices.Contains(v.NodeTypes, nodeType)) {
			mountClaim(r, nil, pod, main, v.Storage)
		}
	}
}

// mountClaim uses the pod's volume for the claim if it has one: a pod with two of one claim never starts.
func mountClaim(r *report, keys []string, pod *corev1.Pod, container *corev1.Container, v Storage) {
	if slices.ContainsFunc(container.VolumeMounts, func(m corev1.VolumeMount) bool { return path.Clean(m.MountPath) == path.Clean(v.MountPath) }) {
		r.fail(keys, "two volumes are mounted at %s", v.MountPath)
		return
	}
	i := slices.IndexFunc(pod.Spec.Volumes, func(volume corev1.Volume) bool {
		return volume.PersistentVolumeClaim != nil && volume.PersistentVolumeClaim.ClaimName == v.Claim
	})
	if i < 0 {
		source := corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: v.Claim, ReadOnly: v.ReadOnly}}
		i, pod.Spec.Volumes = len(pod.Spec.Volumes), append(pod.Spec.Volumes, corev1.Volume{Name: "claim-" + names.Hash(v.Claim), VolumeSource: source})
	}
	source := pod.Spec.Volumes[i].PersistentVolumeClaim
	source.ReadOnly = source.ReadOnly && v.ReadOnly
	container.VolumeMounts = append(container.VolumeMounts, corev1.VolumeMount{Name: pod.Spec.Volumes[i].Name, MountPath: v.MountPath, ReadOnly: v.ReadOnly})
}

// Claims names the claims that a pod mounts.
func Claims(pod *corev1.Pod) (claims []string) {
	for _, volume := range pod.Spec.Volumes {
		if source := volume.PersistentVolumeClaim; source != nil {
			claims = append(claims, source.ClaimName)
		}
	}
	return claims
}

// SharedClaims names the claims that a companion mounts, its own aside.
func (c *Companion) SharedClaims() []string {
	if c.Template == nil {
		return nil
	}
	return slices.DeleteFunc(Claims(c.Template), func(claim string) bool { return c.Volume != nil && claim == c.Volume.Claim })
}
