package podshape

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	corev1 "k8s.io/api/core/v1"

	"github.com/podscale/podscale/internal/document"
	"github.com/podscale/podscale/provider/kubernetes/internal/podnode"
)

// preset is a companion's defaults.
type preset struct {
	image    string
	port     int32
	dataPath string
	complete func(*Shaper, *report, *Companion, *corev1.Pod)
}

const tensorBoard = "tensorboard"

func (c *Companion) preset(r *report) preset {
	presets := map[string]preset{
		"redis":     {image: "redis:8.8", port: 6379, dataPath: "/data", complete: completeRedis},
		tensorBoard: {image: "tensorflow/tensorflow:2.20.0", port: 6006, complete: completeTensorBoard},
	}
	found, known := presets[c.Preset]
	if !known && c.Preset != "" {
		r.fail(at(c.path, "preset"), "unknown preset %q%s", c.Preset, document.Suggest(c.Preset, slices.Sorted(maps.Keys(presets))))
		return preset{image: "unknown"}
	}
	for key, given := range map[string]bool{"logs": c.Logs != nil, "credentials_secret": c.CredentialsSecret != "", "credentials_key": c.CredentialsKey != ""} {
		if given && c.Preset != tensorBoard {
			r.fail(at(c.path, key), "is for preset: tensorboard")
		}
	}
	return found
}

// runProgram sets only arguments, since an image's entry point may prepare the data folder.
// The companion's own arguments follow if they are flags. Otherwise they, or its command, replace the preset's.
func runProgram(main *corev1.Container, words ...string) {
	if len(main.Command) == 0 && (len(main.Args) == 0 || strings.HasPrefix(main.Args[0], "-")) {
		main.Args = append(Literal(words...), main.Args...)
	}
}

func completeRedis(_ *Shaper, _ *report, c *Companion, pod *corev1.Pod) {
	persistence := []string{"--save", ""} // a snapshot that cannot be written would stop all writes
	if c.Volume != nil {
		persistence = []string{"--dir", c.Volume.MountPath, "--appendonly", "yes"}
	}
	runProgram(podnode.Main(pod), append([]string{"redis-server", "--port", fmt.Sprint(c.ports[0].Port), "--protected-mode", "no"}, persistence...)...)
}

func completeTensorBoard(s *Shaper, r *report, c *Companion, pod *corev1.Pod) {
	keys, flag := at(c.path, "logs"), "--logdir_spec="
	var runs []string
	addRun := func(name, source, key string) {
		place := s.mountLogs(r, at(keys, key), c, pod, source)
		if strings.ContainsAny(name, ",:") || strings.HasPrefix(name, "/") || strings.Contains(place, ",") {
			r.fail(at(keys, key), "TensorBoard takes no ',' in a run's name or path, and no ':' or leading '/' in its name")
		}
		runs = append(runs, name+":"+place)
	}
	switch {
	case c.Logs == nil || c.Logs.Kind != yaml.ScalarNode && len(c.Logs.Content) == 0:
		r.fail(keys, "missing; name a shared volume, pvc://CLAIM/PATH, gs://BUCKET/PATH or s3://BUCKET/PATH")
	case c.Logs.Kind == yaml.ScalarNode:
		flag, runs = "--logdir=", []string{s.mountLogs(r, keys, c, pod, c.Logs.Value)}
	}
	for name, source := range document.Entries(c.Logs) {
		addRun(name.Value, source.Value, name.Value)
	}
	for i, source := range document.Strings(c.Logs) {
		addRun(strings.Trim(source[strings.LastIndexByte(source, ':')+1:], "/"), source, strconv.Itoa(i))
	}
	runProgram(podnode.Main(pod), tensorBoard, flag+strings.Join(runs, ","), "--bind_all", fmt.Sprint("--port=", c.ports[0].Port))
}

// mountLogs returns where TensorBoard finds a source. A claim is mounted whole: for a subPath that does not exist yet,
// the kubelet would make a folder that the job then cannot write to.
func (s *Shaper) mountLogs(r *report, keys []string, c *Companion, pod *corev1.Pod, source string) string {
	scheme, rest, isURL := strings.Cut(source, "://")
	if !isURL {
		scheme, rest = "", source
	}
	name, folder, _ := strings.Cut(rest, "/")
	main, claim := podnode.Main(pod), name
	switch {
	case name == "" || slices.Contains(strings.Split(folder, "/"), ".."):
		r.fail(keys, "%q is not VOLUME/PATH, pvc://CLAIM/PATH, gs://BUCKET/PATH or s3://BUCKET/PATH", source)
	case scheme == "gs" || scheme == "s3":
		c.addCredentials(pod, main, scheme)
		return source
	case scheme == "pvc":
		s.checkExistingClaim(r, keys, claim)
	case scheme == "":
		volume, _ := s.volume(r, keys, name)
		claim = volume.Claim
	default:
		r.fail(keys, "unknown scheme %q%s", scheme, document.Suggest(scheme, []string{"pvc", "gs", "s3"}))
	}
	mountPath := path.Join("/logs", cmp.Or(scheme, "volume"), name)
	if !slices.ContainsFunc(main.VolumeMounts, func(m corev1.VolumeMount) bool { return m.MountPath == mountPath }) {
		mountClaim(r, keys, pod, main, Storage{Claim: claim, MountPath: mountPath, ReadOnly: true})
	}
	return path.Join(mountPath, folder)
}

// addCredentials adds nothing without a Secret: the pod's account may be enough.
func (c *Companion) addCredentials(pod *corev1.Pod, main *corev1.Container, scheme string) {
	const volume, folder = "podscale-credentials", "/var/run/podscale/credentials"
	secret, key := corev1.LocalObjectReference{Name: c.CredentialsSecret}, cmp.Or(c.CredentialsKey, "key.json")
	switch {
	case secret.Name == "":
	case scheme == "s3" && !slices.ContainsFunc(main.EnvFrom, func(e corev1.EnvFromSource) bool { return e.SecretRef != nil && e.SecretRef.Name == secret.Name }):
		main.EnvFrom = append(main.EnvFrom, corev1.EnvFromSource{SecretRef: &corev1.SecretEnvSource{LocalObjectReference: secret}})
	case scheme == "gs" && !slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == volume }):
		source := corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: secret.Name}}
		pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: volume, VolumeSource: source})
		main.VolumeMounts = append(main.VolumeMounts, corev1.VolumeMount{Name: volume, MountPath: folder, ReadOnly: true})
		defaultVariables(main, []corev1.EnvVar{{Name: "GOOGLE_APPLICATION_CREDENTIALS", Value: path.Join(folder, key)}})
	}
}
