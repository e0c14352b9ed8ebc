# The sandbox's Kubernetes programs.
channels: [conda-forge, nodefaults]
dependencies:
  - kubernetes-server=1.34.3
  - kubernetes-client=1.34.3
  - etcd=3.4.16
  - coredns=1.8.4
