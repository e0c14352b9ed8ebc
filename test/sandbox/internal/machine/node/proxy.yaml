apiVersion: kubeproxy.config.k8s.io/v1alpha1
kind: KubeProxyConfiguration
hostnameOverride: node1
clientConnection: {kubeconfig: {{.Kubeconfig}}}
clusterCIDR: 10.88.0.0/16
mode: iptables
# Connection tracking is set for the whole machine; zero means "do not touch".
conntrack: {maxPerCore: 0, tcpEstablishedTimeout: 0s, tcpCloseWaitTimeout: 0s}
