package podshape

import (
	"cmp"
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/podscale/podscale/internal/document"
	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/names"
	"github.com/podscale/podscale/provider/kubernetes/internal/podnode"
)

// The kinds of companion.
const (
	KindDeployment = "Deployment"
	KindJob        = "Job"
)

// CompanionSpec is an entry of provider.companions.
type CompanionSpec struct {
	Shorthand `json:",inline"`
	Pod       *yaml.Node `json:"pod" doc:"A pod template, in place of the shorthand."`
	Preset    string     `json:"preset" doc:"Defaults for a well-known program." enum:"redis,tensorboard"`
	Address   string     `json:"address" doc:"HOST or HOST:PORT of a service that exists. Nothing is started."`

	Kind        string `json:"kind" doc:"Default: Deployment." enum:"Deployment,Job"`
	Replicas    *int32 `json:"replicas" doc:"Pods that run at once. Default: 1."`
	Completions *int32 `json:"completions" doc:"Pods of a Job that must succeed. Default: replicas."`
	Retries     *int32 `json:"retries" doc:"Pods of a Job that may fail. Default: 6."`
	TTLSeconds  *int32 `json:"ttl_seconds" doc:"How long a finished Job stays. Default: until down."`

	Ports     []*yaml.Node       `json:"ports" doc:"The ports of its Service: numbers, or {name, port, protocol}."`
	Readiness *corev1.Probe      `json:"readiness_probe" doc:"Default: its first port accepts connections."`
	Liveness  *corev1.Probe      `json:"liveness_probe" doc:"Restarts it when this fails."`
	Startup   *corev1.Probe      `json:"startup_probe" doc:"Holds the other probes back."`
	Sidecars  []corev1.Container `json:"sidecars" doc:"Further containers. They do not keep a Job from finishing."`
	Volume    *Storage           `json:"volume" doc:"A volume of its own."`
	Mounts    []string           `json:"mounts" doc:"Names of shared volumes to mount."`

	Rules          []rbacv1.PolicyRule `json:"rules" doc:"The rights of a ServiceAccount of its own."`
	ServiceAccount string              `json:"service_account" doc:"A ServiceAccount that exists."`
	Expose         *Expose             `json:"expose" doc:"A way in from outside."`

	Logs              *yaml.Node `json:"logs" doc:"For tensorboard: VOLUME[/PATH], pvc://CLAIM[/PATH], gs://… or s3://…, or a map of those by run."`
	CredentialsSecret string     `json:"credentials_secret" doc:"For tensorboard: the Secret with the key for gs://, or with the variables for s3://."`
	CredentialsKey    string     `json:"credentials_key" doc:"The entry of that Secret with the key for gs://. Default: key.json."`
}

// Companion is something that runs beside the nodes, checked and shaped.
type Companion struct {
	CompanionSpec
	Name string
	// ObjectName is that of its Deployment or Job, and of its other objects.
	ObjectName string
	// Template is nil for one that only has an address.
	Template *corev1.Pod

	path  []string
	host  string
	ports []corev1.ServicePort
	run   string // what a Job does, digested
}

func (s *Shaper) readCompanions(r *report) {
	for _, name := range slices.Sorted(maps.Keys(s.Settings.Companions)) {
		c := &Companion{CompanionSpec: s.Settings.Companions[name], Name: name, ObjectName: s.Cluster.Companion(name), path: []string{"companions", name}}
		if !checkName(r, c.path) {
			continue
		}
		preset := c.preset(r)
		if c.readPorts(r, preset); c.Address != "" {
			c.readAddress(r)
		} else {
			c.checkKind(r)
			s.shapeCompanion(r, c, preset)
		}
		s.Companions = append(s.Companions, c)
	}
	for _, c := range s.Companions {
		if c.Template != nil {
			s.connectCompanion(r, c)
		}
	}
}

// connectCompanion gives a companion the others' addresses. One that it does not mention is no part of a Job's run,
// and a preset does not get it at all: else adding a companion would run a finished Job again, and empty Redis.
func (s *Shaper) connectCompanion(r *report, c *Companion) {
	text, _ := json.Marshal([]any{c.Template, c.Completions})
	addresses := s.addresses(c)
	mentioned := slices.DeleteFunc(slices.Clone(addresses), func(v corev1.EnvVar) bool { return !strings.Contains(string(text), v.Name) })
	parts := []string{string(text)}
	for _, variable := range mentioned {
		parts = append(parts, variable.Name, variable.Value)
	}
	if c.run = names.Hash(parts...); c.Preset != "" && len(c.Sidecars) == 0 {
		addresses = mentioned
	}
	giveVariables(c.Template, append(addresses, corev1.EnvVar{Name: "PODSCALE_CLUSTER", Value: Literal(string(s.Cluster))[0]},
		corev1.EnvVar{Name: "PODSCALE_HEAD_ADDRESS", Value: s.Cluster.Head()}))
	s.takeAll(r, c.path, s.Compose(c, ""))
}

func (c *Companion) checkKind(r *report) {
	c.Kind, c.Replicas = cmp.Or(c.Kind, KindDeployment), cmp.Or(c.Replicas, new(int32(1)))
	if kinds := []string{KindDeployment, KindJob}; !slices.Contains(kinds, c.Kind) {
		r.fail(at(c.path, "kind"), "unknown kind %q%s", c.Kind, document.Suggest(c.Kind, kinds))
	}
	for key, count := range map[string]*int32{"replicas": c.Replicas, "completions": c.Completions, "retries": c.Retries, "ttl_seconds": c.TTLSeconds} {
		if count != nil && *count < 0 {
			r.fail(at(c.path, key), "must not be negative")
		} else if count != nil && key != "replicas" && c.Kind == KindDeployment {
			r.fail(at(c.path, key), "is for kind: Job")
		}
	}
	if c.Kind == KindJob {
		c.Completions = cmp.Or(c.Completions, c.Replicas)
	}
}

func (s *Shaper) shapeCompanion(r *report, c *Companion, preset preset) {
	pod := s.companionPod(r, c)
	if len(pod.Spec.Containers) == 0 {
		return
	}
	main := podnode.Main(pod)
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, names.AnnotationMain, main.Name)
	if main.Image = cmp.Or(main.Image, preset.image); main.Image == "" {
		r.fail(c.path, "needs an image, a preset or an address")
	}
	main.TerminationMessagePolicy = cmp.Or(main.TerminationMessagePolicy, corev1.TerminationMessageFallbackToLogsOnError)
	s.mountForCompanion(r, c, pod, preset)
	if preset.complete != nil {
		preset.complete(s, r, c, pod)
	}
	c.addPortsAndProbes(r, main)
	c.addAccount(r, pod)
	c.addSidecars(r, pod)
	tolerateAccelerators(pod)
	if c.Kind == KindJob {
		discourageEviction(pod)
		pod.Spec.RestartPolicy = cmp.Or(pod.Spec.RestartPolicy, corev1.RestartPolicyNever)
	}
	if len(c.ports) > 0 {
		c.host = c.ObjectName
	}
	c.Expose.check(r, at(c.path, "expose"), c.ports)
	c.Template = pod
}

func (s *Shaper) companionPod(r *report, c *Companion) *corev1.Pod {
	if c.Pod == nil {
		return c.pod(r, c.path)
	}
	if !reflect.ValueOf(c.Shorthand).IsZero() {
		r.fail(at(c.path, "pod"), "cannot stand beside the shorthand's keys, such as image; move those into it")
	}
	pod := s.readPod(r, c.Pod, at(c.path, "pod"))
	for key := range pod.Labels {
		if strings.HasPrefix(key, provider.ReservedPrefix) {
			r.fail(at(c.path, "pod", "metadata", "labels", key), "labels that start with %s are podscale's own", provider.ReservedPrefix)
		}
	}
	return pod
}

func (s *Shaper) mountForCompanion(r *report, c *Companion, pod *corev1.Pod, preset preset) {
	if c.Volume != nil {
		if c.Volume.MountPath = cmp.Or(c.Volume.MountPath, preset.dataPath); c.Volume.MountPath == "" {
			r.fail(at(c.path, "volume", "mount_path"), "missing; say where to mount it")
		}
		s.provide(r, at(c.path, "volume"), c.Volume, "companion-"+c.Name, corev1.ReadWriteOnce)
		if *c.Replicas > 1 {
			r.warn(at(c.path, "volume"), "is one volume, which all %d replicas share", *c.Replicas)
		}
		mountClaim(r, at(c.path, "volume"), pod, podnode.Main(pod), *c.Volume)
	}
	for i, name := range c.Mounts {
		keys := at(c.path, "mounts", strconv.Itoa(i))
		if volume, found := s.volume(r, keys, name); found && volume.MountPath == "" {
			r.fail(keys, "the volume %s has no mount_path", name)
		} else if found {
			mountClaim(r, keys, pod, podnode.Main(pod), volume.Storage)
		}
	}
}

func (s *Shaper) volume(r *report, keys []string, name string) (Volume, bool) {
	volume, found := s.Settings.Volumes[name]
	if !found {
		r.fail(keys, "provider.volumes has no %q%s", name, document.Suggest(name, slices.Sorted(maps.Keys(s.Settings.Volumes))))
	}
	return volume, found
}

func (c *Companion) addPortsAndProbes(r *report, main *corev1.Container) {
	var first int32
	for _, port := range c.ports {
		if port.Protocol == corev1.ProtocolTCP {
			first = cmp.Or(first, port.Port)
		}
		if !slices.ContainsFunc(main.Ports, func(p corev1.ContainerPort) bool { return p.ContainerPort == port.Port || p.Name == port.Name }) {
			main.Ports = append(main.Ports, corev1.ContainerPort{Name: port.Name, ContainerPort: port.Port, Protocol: port.Protocol})
		}
	}
	if c.Readiness == nil && main.ReadinessProbe == nil && first != 0 {
		c.Readiness = &corev1.Probe{ProbeHandler: corev1.ProbeHandler{TCPSocket: &corev1.TCPSocketAction{}}, PeriodSeconds: 1, TimeoutSeconds: 5, FailureThreshold: 30}
	}
	for key, probe := range map[string]*corev1.Probe{"readiness_probe": c.Readiness, "liveness_probe": c.Liveness, "startup_probe": c.Startup} {
		if probe != nil && !defaultProbePort(probe, first) {
			r.fail(at(c.path, key), "needs exec, or one of httpGet, tcpSocket and grpc with a port")
		}
	}
	main.ReadinessProbe, main.LivenessProbe = cmp.Or(c.Readiness, main.ReadinessProbe), cmp.Or(c.Liveness, main.LivenessProbe)
	main.StartupProbe = cmp.Or(c.Startup, main.StartupProbe)
}

// defaultProbePort reports whether the probe is whole then.
func defaultProbePort(probe *corev1.Probe, port int32) bool {
	fill := func(given *intstr.IntOrString) bool {
		*given = cmp.Or(*given, intstr.FromInt32(port))
		return *given != intstr.IntOrString{}
	}
	switch {
	case probe.HTTPGet != nil:
		return fill(&probe.HTTPGet.Port)
	case probe.TCPSocket != nil:
		return fill(&probe.TCPSocket.Port)
	case probe.GRPC != nil:
		probe.GRPC.Port = cmp.Or(probe.GRPC.Port, port)
		return probe.GRPC.Port != 0
	}
	return probe.Exec != nil
}

func (c *Companion) addAccount(r *report, pod *corev1.Pod) {
	switch account := cmp.Or(c.ServiceAccount, pod.Spec.ServiceAccountName); {
	case account != "" && len(c.Rules) > 0:
		r.fail(at(c.path, "rules"), "give it an account of its own, and it already has %q", account)
	case len(c.Rules) > 0:
		pod.Spec.ServiceAccountName = c.ObjectName
	case account != "":
		r.invalid(at(c.path, "service_account"), account, validation.IsDNS1123Subdomain(account))
		pod.Spec.ServiceAccountName = account
	}
	for i := range c.Rules {
		if rule := &c.Rules[i]; len(rule.Verbs) == 0 || len(rule.Resources) == 0 {
			r.fail(at(c.path, "rules", strconv.Itoa(i)), "needs resources and verbs")
		} else if len(rule.APIGroups) == 0 {
			rule.APIGroups = []string{corev1.GroupName}
		}
	}
}

func (c *Companion) addSidecars(r *report, pod *corev1.Pod) {
	for i, sidecar := range c.Sidecars {
		keys := at(c.path, "sidecars", strconv.Itoa(i))
		if r.invalid(at(keys, "name"), sidecar.Name, validation.IsDNS1123Label(sidecar.Name)); sidecar.Image == "" {
			r.fail(keys, "needs an image")
		}
		if len(sidecar.VolumeMounts) == 0 { // it cannot know the names of the volumes that podscale adds
			sidecar.VolumeMounts = slices.Clone(podnode.Main(pod).VolumeMounts)
		}
		if c.Kind == KindJob { // Kubernetes ends this form when the main container is done
			sidecar.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
			pod.Spec.InitContainers = append(pod.Spec.InitContainers, sidecar)
		} else {
			pod.Spec.Containers = append(pod.Spec.Containers, sidecar)
		}
	}
}
