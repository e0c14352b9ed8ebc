package podshape

import (
	"fmt"
	"maps"
	"net"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/podscale/podscale/internal/document"
	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/podnode"
	"github.com/podscale/podscale/provider/kubernetes/internal/settings"
)

const (
	// PasswordComponent names the Secret with the password of the companion that keeps the head's state.
	PasswordComponent = "redis-password"
	// PasswordKey is the password's key in that Secret.
	PasswordKey = "password"
)

func (s *Shaper) companion(name string) *Companion {
	i := slices.IndexFunc(s.Companions, func(c *Companion) bool { return c.Name == name })
	if i < 0 {
		return nil
	}
	return s.Companions[i]
}

// RunsRedis reports whether a Redis is a companion that podscale runs, and so gives a password to.
func (s *Shaper) RunsRedis(redis provider.Redis) bool {
	c := s.companion(redis.Companion)
	return c != nil && c.Template != nil
}

// redisEnv returns the variables with which a process finds its Redis.
func (s *Shaper) redisEnv(redis provider.Redis) []corev1.EnvVar {
	if c := s.companion(redis.Companion); c != nil && len(c.ServicePorts) > 0 {
		redis.Address = net.JoinHostPort(c.Host, fmt.Sprint(c.ServicePorts[0].Port))
	}
	if redis.Address == "" {
		return nil
	}
	env := literalEnv(map[string]string{provider.RedisAddressEnv: redis.Address})
	switch {
	case s.RunsRedis(redis):
		// The second variable stands beside NAME_HOST, for the user's own programs.
		env = append(env, s.passwordEnv(provider.RedisPasswordEnv), s.passwordEnv(envName(redis.Companion)+"_PASSWORD"))
	case redis.PasswordSecret != "":
		env = append(env, envFromSecret(provider.RedisPasswordEnv, redis.PasswordSecret, redis.PasswordKey, nil))
	}
	return env
}

func (s *Shaper) passwordEnv(name string) corev1.EnvVar {
	return envFromSecret(name, s.Cluster.Own(PasswordComponent), PasswordKey, nil)
}

// LockRedis makes the companion that keeps the head's state ask for a password, and tells the other companions that.
// It reports why the companion cannot keep that state.
func (s *Shaper) LockRedis(redis provider.Redis) []provider.Problem {
	if redis.Companion == "" {
		return nil
	}
	c := s.companion(redis.Companion)
	if mistake := s.checkRedis(redis.Companion, c); mistake != "" {
		return []provider.Problem{{Part: provider.PartRedis, Message: mistake}}
	}
	if c.Template == nil {
		return nil
	}
	for _, pod := range c.pods() {
		// redis-cli reads this variable too. The kubelet expands it, so the password is not in the pod's spec.
		const variable = "REDISCLI_AUTH"
		main := podnode.Main(pod)
		addEnv(main, []corev1.EnvVar{s.passwordEnv(variable)})
		main.Args = append(main.Args, "--requirepass", "$("+variable+")")
		discourageEviction(pod)
	}
	for _, other := range s.Companions {
		for _, pod := range other.pods() {
			if other.Preset == "" {
				addEnv(podnode.Main(pod), []corev1.EnvVar{s.passwordEnv(envName(c.Name) + "_PASSWORD")})
			}
		}
	}
	if c.Volume != nil {
		return nil
	}
	message := "the companion " + c.Name + " has no volume, so the head's state is lost if Redis restarts"
	return []provider.Problem{{Part: provider.PartRedis, Message: message, Warning: true}}
}

// checkRedis says why a companion, which may be nil, cannot keep the head's state.
func (s *Shaper) checkRedis(name string, c *Companion) string {
	switch {
	case c == nil:
		hint := document.Suggest(name, slices.Sorted(maps.Keys(s.Settings.Companions)))
		return fmt.Sprintf("provider.companions has no %q%s", name, hint)
	case c.Address != "" && len(c.ServicePorts) == 0:
		return "the address of the companion " + name + " needs a port"
	case c.Template == nil:
		return ""
	case c.Preset != settings.PresetRedis || c.Kind == settings.KindJob:
		return "the companion " + name + " needs `preset: redis`, so that podscale can give it a password"
	case c.Replicas != nil && *c.Replicas != 1:
		return "the companion " + name + " must have one replica, since each would have data of its own"
	}
	own := podnode.Main(c.BasePod)
	if !takesPresetArgs(own) || strings.Contains(strings.Join(own.Args, " "), "--requirepass") {
		return "the companion " + name + " has a command or a password of its own, so podscale cannot give it one; " +
			"name it by its address and password_secret"
	}
	return ""
}
