package podshape

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/podscale/podscale/provider"
)

const (
	// ProgramsComponent is the component label of the ConfigMaps that hold podscale's programs.
	ProgramsComponent = "programs"
	programsFolder    = "/podscale/programs"
	unpackedFolder    = "/podscale/bin"
	// nonRootUser is needed because an image's own user may be root, or a name that Kubernetes cannot check.
	nonRootUser = 65532
)

// startPrograms checks the programs for the machine's architecture, and runs podscale with the script's arguments.
// It checks a private copy, so that nothing can change between the check and the start.
const startPrograms = `set -e
for tool in uname cat rm sha256sum tar gzip; do
  command -v $tool >/dev/null || { echo "podscale: this image has no $tool" >&2; exit 1; }
done
case $(uname -m) in
  x86_64) arch=amd64 wanted=$PODSCALE_SHA256_amd64 ;;
  *) arch=arm64 wanted=$PODSCALE_SHA256_arm64 ;;
esac
cd ` + unpackedFolder + `
rm -rf ./*
cat ` + programsFolder + `/$arch/* >archive
digest=$(sha256sum archive)
if [ "${digest%% *}" != "$wanted" ]; then
  echo "podscale: the stored programs do not have their digest, so someone has replaced them;" \
    "delete the ConfigMaps podscale-programs-$arch-*, and run podscale up -d again" >&2
  exit 1
fi
tar -xzmof archive
rm archive
export PATH=$PWD:$PATH
exec "$PWD/podscale" "$@"`

// Programs identifies the stored programs of one architecture. Its JSON is a stored format.
type Programs struct {
	Architecture string `json:"architecture"`
	SHA256       string `json:"sha256"`
	Size         int    `json:"size"`
	// Archive is nil for programs that are only known to be stored.
	Archive []byte `json:"-"`
}

// Identify returns what identifies some programs once they are stored.
func Identify(p provider.Programs) Programs {
	digest := sha256.Sum256(p.Archive)
	return Programs{
		Architecture: p.Architecture,
		SHA256:       hex.EncodeToString(digest[:]),
		Size:         len(p.Archive),
		Archive:      p.Archive,
	}
}

// Name is what the names of the parts begin with. It has the digest, so that a ConfigMap never has to change.
func (p Programs) Name() string {
	return fmt.Sprintf("podscale-%s-%s-%.12s", ProgramsComponent, p.Architecture, p.SHA256)
}

// PartNames returns, in order, the names of the ConfigMaps that hold the programs.
func (p Programs) PartNames() []string {
	var all []string
	for index := 0; index*partSize < p.Size; index++ {
		all = append(all, fmt.Sprintf("%s-%d", p.Name(), index))
	}
	return all
}

// Part returns the content of one of the ConfigMaps. It needs the Archive.
func (p Programs) Part(index int) []byte {
	return p.Archive[index*partSize : min((index+1)*partSize, p.Size)]
}

// RunPrograms makes a pod run stored programs in its first container, on a machine that they were built for.
// It takes the image from model, a node's pod.
func RunPrograms(pod *corev1.Pod, programs []Programs, model *corev1.Container) {
	main := &pod.Spec.Containers[0]
	main.Image = model.Image
	main.ImagePullPolicy = model.ImagePullPolicy
	main.Command = Literal("sh", "-c", startPrograms, "podscale")
	main.WorkingDir = unpackedFolder
	// The image was made for something else, and what it sets here would be wrong: a home that belongs to another user,
	// other credentials, and a claim on all of the machine's GPUs.
	main.Env = []corev1.EnvVar{
		{Name: "HOME", Value: "/tmp"},
		{Name: "KUBECONFIG"},
		{Name: "NVIDIA_VISIBLE_DEVICES", Value: "void"},
	}
	pod.Spec.SecurityContext.RunAsUser = new(int64(nonRootUser))

	parts := &corev1.ProjectedVolumeSource{}
	var architectures []string
	for _, p := range programs {
		architectures = append(architectures, p.Architecture)
		main.Env = append(main.Env, corev1.EnvVar{Name: "PODSCALE_SHA256_" + p.Architecture, Value: p.SHA256})
		for index, name := range p.PartNames() {
			path := fmt.Sprintf("%s/%04d", p.Architecture, index)
			parts.Sources = append(parts.Sources, corev1.VolumeProjection{ConfigMap: &corev1.ConfigMapProjection{
				LocalObjectReference: corev1.LocalObjectReference{Name: name},
				Items:                []corev1.KeyToPath{{Key: PartKey, Path: path}},
			}})
		}
	}
	Mount(pod, programsFolder, corev1.VolumeSource{Projected: parts})
	Mount(pod, unpackedFolder, corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}})
	if len(architectures) > 0 {
		requireArchitectures(pod, architectures)
	}
}

// Mount adds a volume to a pod, and mounts it in the first container. The volume is named after its folder.
func Mount(pod *corev1.Pod, folder string, source corev1.VolumeSource) {
	name := strings.ReplaceAll(strings.TrimPrefix(folder, "/"), "/", "-")
	main := &pod.Spec.Containers[0]
	pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: name, VolumeSource: source})
	main.VolumeMounts = append(main.VolumeMounts, corev1.VolumeMount{Name: name, MountPath: folder})
}

func requireArchitectures(pod *corev1.Pod, architectures []string) {
	term := corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{
		{Key: corev1.LabelOSStable, Operator: corev1.NodeSelectorOpIn, Values: []string{"linux"}},
		{Key: corev1.LabelArchStable, Operator: corev1.NodeSelectorOpIn, Values: architectures},
	}}
	pod.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
		RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{
			NodeSelectorTerms: []corev1.NodeSelectorTerm{term},
		},
	}}
	// GKE taints its Arm machines, to keep off images that were not built for them. This one may be such an image,
	// unless the node that it comes from asks for those machines.
	if slices.Equal(architectures, []string{"arm64"}) {
		pod.Spec.Tolerations = []corev1.Toleration{{Key: corev1.LabelArchStable, Value: "arm64"}}
	}
}
