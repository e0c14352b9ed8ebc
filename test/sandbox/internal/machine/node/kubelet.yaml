apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
address: {{.IP}}
clusterDomain: cluster.local
clusterDNS: [{{.IP}}]
resolvConf: {{.Dir}}/resolv.conf
volumePluginDir: {{.Dir}}/volume-plugins
# The kubelet shares this machine with other programs, so it must not manage its cgroups, swap or disk.
cgroupDriver: cgroupfs
cgroupsPerQOS: false
enforceNodeAllocatable: []
failSwapOn: false
imageGCHighThresholdPercent: 100
evictionHard: {memory.available: 100Mi}
# Without those cgroups, a pod resize crashes the kubelet, and under load it starts a resize that nobody asked for.
featureGates: {InPlacePodVerticalScaling: false}
# Only the sandbox's own network can reach it.
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
