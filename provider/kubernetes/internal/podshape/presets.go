package podshape

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/podscale/podscale/provider/kubernetes/internal/podnode"
	"github.com/podscale/podscale/provider/kubernetes/internal/settings"
)

// applyPreset makes the companion's pod run the program of its preset, if it has one.
func (c *Companion) applyPreset() {
	switch c.Preset {
	case settings.PresetRedis:
		c.runRedis()
	case settings.PresetTensorBoard:
		c.runTensorBoard()
	}
}

// setPresetArgs sets the arguments and not the command, since an image's entry point may prepare the data folder.
// If the user's own arguments are flags, they follow the preset's. Any other arguments, or a command, replace them.
func setPresetArgs(main *corev1.Container, args ...string) {
	if takesPresetArgs(main) {
		main.Args = append(Literal(args...), main.Args...)
	}
}

func takesPresetArgs(main *corev1.Container) bool {
	return len(main.Command) == 0 && (len(main.Args) == 0 || strings.HasPrefix(main.Args[0], "-"))
}

func (c *Companion) runRedis() {
	args := []string{"redis-server", "--port", fmt.Sprint(c.ServicePorts[0].Port), "--protected-mode", "no"}
	if c.Volume != nil {
		args = append(args, "--dir", c.Volume.MountPath, "--appendonly", "yes")
	} else {
		// Turn snapshots off: Redis refuses all writes after it has failed to save one.
		args = append(args, "--save", "")
	}
	setPresetArgs(podnode.Main(c.Template), args...)
}

func (c *Companion) runTensorBoard() {
	var runs []string
	for _, source := range c.LogSources {
		if source.Mount != nil {
			mountClaims(c.Template, *source.Mount)
		}
		c.addCredentials(source.BucketScheme)
		runs = append(runs, source.Run+":"+source.Location)
	}
	logsFlag := "--logdir_spec=" + strings.Join(runs, ",")
	if c.HasOneLogDir() {
		logsFlag = "--logdir=" + c.LogSources[0].Location
	}
	portFlag := fmt.Sprint("--port=", c.ServicePorts[0].Port)
	setPresetArgs(podnode.Main(c.Template), "tensorboard", logsFlag, "--bind_all", portFlag)
}

// addCredentials gives the pod the Secret with which to read buckets of a scheme.
// The Secret is optional, since the pod's ServiceAccount may already have access.
func (c *Companion) addCredentials(scheme string) {
	if c.CredentialsSecret == "" {
		return
	}
	switch scheme {
	case settings.SchemeS3:
		addEnvFromSecret(podnode.Main(c.Template), c.CredentialsSecret)
	case settings.SchemeGCS:
		mountGoogleKey(c.Template, c.CredentialsSecret, cmp.Or(c.CredentialsKey, "key.json"))
	}
}

func addEnvFromSecret(container *corev1.Container, secret string) {
	for _, source := range container.EnvFrom {
		if source.SecretRef != nil && source.SecretRef.Name == secret {
			return
		}
	}
	container.EnvFrom = append(container.EnvFrom, corev1.EnvFromSource{
		SecretRef: &corev1.SecretEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: secret}},
	})
}

func mountGoogleKey(pod *corev1.Pod, secret, key string) {
	const volume, folder = "podscale-credentials", "/var/run/podscale/credentials"
	if slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == volume }) {
		return
	}
	source := corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: secret}}
	pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: volume, VolumeSource: source})
	main := podnode.Main(pod)
	main.VolumeMounts = append(main.VolumeMounts, corev1.VolumeMount{Name: volume, MountPath: folder, ReadOnly: true})
	addEnv(main, []corev1.EnvVar{{Name: "GOOGLE_APPLICATION_CREDENTIALS", Value: path.Join(folder, key)}})
}
