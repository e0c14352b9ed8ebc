package podshape

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/podscale/podscale/provider/kubernetes/internal/settings"
)

// Literal escapes commands, arguments or the values of variables, so that the kubelet does not expand $(NAME) in them.
func Literal(texts ...string) []string {
	var escaped []string
	for _, text := range texts {
		escaped = append(escaped, escape(text))
	}
	return escaped
}

func escape(text string) string { return strings.ReplaceAll(text, "$", "$$") }

// literalEnv returns variables in the order of their names, with values that the kubelet does not expand.
func literalEnv(values map[string]string) []corev1.EnvVar {
	var env []corev1.EnvVar
	for _, name := range slices.Sorted(maps.Keys(values)) {
		env = append(env, corev1.EnvVar{Name: name, Value: escape(values[name])})
	}
	return env
}

func envFromSecret(name, secret, key string, optional *bool) corev1.EnvVar {
	source := &corev1.SecretKeySelector{
		LocalObjectReference: corev1.LocalObjectReference{Name: secret},
		Key:                  key,
		Optional:             optional,
	}
	return corev1.EnvVar{Name: name, ValueFrom: &corev1.EnvVarSource{SecretKeyRef: source}}
}

// addressEnv returns the variables NAME_HOST, NAME_PORT and NAME_PORT_PORTNAME for every companion but one.
// A companion does not get its own, since many programs read those variables as their own settings.
func (s *Shaper) addressEnv(except *settings.Companion) []corev1.EnvVar {
	var env []corev1.EnvVar
	for _, c := range s.Parsed.Companions {
		if c == except || c.Host == "" {
			continue
		}
		prefix := envName(c.Name)
		env = append(env, corev1.EnvVar{Name: prefix + "_HOST", Value: c.Host})
		for i, port := range c.ServicePorts {
			number := fmt.Sprint(port.Port)
			if i == 0 {
				env = append(env, corev1.EnvVar{Name: prefix + "_PORT", Value: number})
			}
			if !strings.HasPrefix(port.Name, settings.UnnamedPortPrefix) {
				env = append(env, corev1.EnvVar{Name: prefix + "_PORT_" + envName(port.Name), Value: number})
			}
		}
	}
	return env
}

func envName(name string) string { return strings.ToUpper(strings.ReplaceAll(name, "-", "_")) }

func addEnvToAllContainers(pod *corev1.Pod, env []corev1.EnvVar) {
	for _, containers := range [][]corev1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
		for i := range containers {
			addEnv(&containers[i], env)
		}
	}
}

// addEnv adds the variables that a container does not set itself.
// It puts them first, so that the container's own variables can refer to them.
func addEnv(container *corev1.Container, env []corev1.EnvVar) {
	missing := slices.DeleteFunc(slices.Clone(env), func(added corev1.EnvVar) bool {
		return slices.ContainsFunc(container.Env, func(own corev1.EnvVar) bool { return own.Name == added.Name })
	})
	container.Env = slices.Concat(missing, container.Env)
}
