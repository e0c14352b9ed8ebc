package plugin

import (
	"github.com/podscale/podscale/plugin/internal/wire"
	"github.com/podscale/podscale/provider"
)

func toNetworkPolicy(p *provider.NetworkPolicy) *wire.NetworkPolicy {
	if p == nil {
		return nil
	}
	ports := convertAll(p.OpenPorts, func(n int) int32 { return int32(n) })
	return &wire.NetworkPolicy{Allow: p.Allow, OpenPorts: ports}
}

func fromNetworkPolicy(p *wire.NetworkPolicy) *provider.NetworkPolicy {
	if p == nil {
		return nil
	}
	ports := convertAll(p.OpenPorts, func(n int32) int { return int(n) })
	return &provider.NetworkPolicy{Allow: p.Allow, OpenPorts: ports}
}

func toRedis(r provider.Redis) *wire.Redis {
	return &wire.Redis{
		Companion:      r.Companion,
		Address:        r.Address,
		PasswordSecret: r.PasswordSecret,
		PasswordKey:    r.PasswordKey,
	}
}

func fromRedis(r *wire.Redis) provider.Redis {
	return provider.Redis{
		Companion:      r.GetCompanion(),
		Address:        r.GetAddress(),
		PasswordSecret: r.GetPasswordSecret(),
		PasswordKey:    r.GetPasswordKey(),
	}
}
