package podshape

import (
	"cmp"
	"fmt"
	"net"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/podscale/podscale/internal/document"
)

// Port is the long form of an entry of a companion's ports.
type Port struct {
	Name        string          `json:"name" doc:"Also gives the variable NAME_PORT_THIS."`
	Port        int32           `json:"port" doc:"The port of both the Service and the pod."`
	Protocol    corev1.Protocol `json:"protocol" doc:"Default: TCP." enum:"TCP,UDP,SCTP"`
	AppProtocol *string         `json:"app_protocol" doc:"Such as http or grpc, for a mesh."`
}

const unnamedPort = "port-"

var legalHost = regexp.MustCompile(`^[\w.:-]+$`)

func (c *Companion) readPorts(r *report, preset preset) {
	if len(c.Ports) == 0 && preset.port != 0 {
		c.ports = []corev1.ServicePort{servicePort(Port{Port: preset.port})}
	}
	for i, node := range c.Ports {
		var port Port
		keys, problems := at(c.path, "ports", strconv.Itoa(i)), len(r.problems)
		if node != nil && node.Kind == yaml.MappingNode {
			r.take(document.Decode(node, &port, keys...))
		} else {
			r.take(document.Decode(node, &port.Port, keys...))
		}
		made := servicePort(port)
		if len(r.problems) == problems {
			r.invalid(keys, fmt.Sprint(port.Port), validation.IsValidPortNum(int(port.Port)))
		}
		if port.Name != "" {
			r.invalid(at(keys, "name"), port.Name, validation.IsValidPortName(port.Name))
		}
		if slices.ContainsFunc(c.ports, func(p corev1.ServicePort) bool { return p.Name == made.Name }) {
			r.fail(keys, "is given twice, or needs a name of its own")
		}
		c.ports = append(c.ports, made)
	}
}

func servicePort(port Port) corev1.ServicePort {
	return corev1.ServicePort{
		Name: cmp.Or(port.Name, unnamedPort+fmt.Sprint(port.Port)), Port: port.Port, TargetPort: intstr.FromInt32(port.Port),
		Protocol: cmp.Or(port.Protocol, corev1.ProtocolTCP), AppProtocol: port.AppProtocol,
	}
}

func (c *Companion) readAddress(r *report) {
	host, port, err := net.SplitHostPort(c.Address)
	if err != nil {
		host = strings.Trim(c.Address, "[]")
	}
	number, _ := strconv.ParseUint(port, 10, 16)
	if !legalHost.MatchString(host) || err == nil && number == 0 || strings.Contains(host, ":") && net.ParseIP(host) == nil {
		r.fail(at(c.path, "address"), "must be HOST or HOST:PORT, with no scheme or password") // its text may hold one
	}
	if c.host = host; number != 0 {
		c.ports = []corev1.ServicePort{servicePort(Port{Port: int32(number)})}
	}
	rest := c.CompanionSpec
	if rest.Address, rest.Preset, rest.Ports = "", "", nil; !reflect.ValueOf(rest).IsZero() {
		r.warn(at(c.path, "address"), "starts nothing, so the other keys, but for preset and ports, have no effect")
	}
}

// HostPort is where a companion is reached, or "" if it has no port and no address.
func (c *Companion) HostPort() string {
	if len(c.ports) == 0 {
		return c.host
	}
	return net.JoinHostPort(c.host, fmt.Sprint(c.ports[0].Port))
}

func variableName(name string) string { return strings.ToUpper(strings.ReplaceAll(name, "-", "_")) }

// addresses leaves one companion out, since many programs take NAME_HOST and NAME_PORT for their own settings.
func (s *Shaper) addresses(except *Companion) []corev1.EnvVar {
	var env []corev1.EnvVar
	for _, c := range s.Companions {
		if c == except || c.host == "" {
			continue
		}
		prefix := variableName(c.Name)
		env = append(env, corev1.EnvVar{Name: prefix + "_HOST", Value: c.host})
		for i, port := range c.ports {
			if i == 0 {
				env = append(env, corev1.EnvVar{Name: prefix + "_PORT", Value: fmt.Sprint(port.Port)})
			}
			if !strings.HasPrefix(port.Name, unnamedPort) {
				env = append(env, corev1.EnvVar{Name: prefix + "_PORT_" + variableName(port.Name), Value: fmt.Sprint(port.Port)})
			}
		}
	}
	return env
}

func giveVariables(pod *corev1.Pod, env []corev1.EnvVar) {
	for _, containers := range [][]corev1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
		for i := range containers {
			defaultVariables(&containers[i], env)
		}
	}
}

// defaultVariables puts ours first, so that the container's own can refer to them.
func defaultVariables(container *corev1.Container, env []corev1.EnvVar) {
	container.Env = append(slices.DeleteFunc(slices.Clone(env), func(ours corev1.EnvVar) bool {
		return slices.ContainsFunc(container.Env, func(theirs corev1.EnvVar) bool { return theirs.Name == ours.Name })
	}), container.Env...)
}
