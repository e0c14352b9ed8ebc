package form

import "go.yaml.in/yaml/v3"

// Security is the value of the security key.
type Security struct {
	Token         bool       `json:"token" doc:"Whether Ray refuses a caller that has no token. Dask has none, so for Dask this turns on tls."`
	TLS           bool       `json:"tls" doc:"Whether nodes, clients and the autoscaler use mutual TLS."`
	NetworkPolicy *yaml.Node `json:"network_policy" doc:"Whether only the cluster's own pods may connect, or a map with exceptions."`
}

// NetworkPolicy is the long form of network_policy.
type NetworkPolicy struct {
	Allow     *yaml.Node `json:"allow" doc:"Further NetworkPolicy peers, which may connect to any port."`
	OpenPorts []int      `json:"open_ports" doc:"TCP ports to which anyone may connect."`
}

// FaultTolerance is the value of head_fault_tolerance.
type FaultTolerance struct {
	Redis *yaml.Node `json:"redis" doc:"The name of a companion, or a map with address and password_secret."`
}

// Redis is the long form of head_fault_tolerance.redis.
type Redis struct {
	Address        string `json:"address" doc:"HOST:PORT of a Redis that exists. With rediss:// in front, Ray uses TLS."`
	Username       string `json:"username" doc:"The Redis user. Default: Redis's default one."`
	PasswordSecret string `json:"password_secret" doc:"The Secret with the password. Default: no password."`
	PasswordKey    string `json:"password_key" doc:"The password's key in that Secret. Default: password."`
}
