# Ray 1's form, with a namespace that was never filled in.
cluster_name: typed
max_workers: 6
upscaling_speed: 1.0
provider:
  type: kubernetes
  namespace: YOUR_NAMESPACE
  services:
    - apiVersion: v1
      kind: Service
      metadata: {name: typed-client}
      spec:
        selector: {cluster.ray.io/component: typed-ray-head}
        ports: [{port: 10001}]
head_node_type: main
available_node_types:
  main:
    max_workers: 2
    node_config:
      apiVersion: v1
      kind: Pod
      spec:
        serviceAccountName: YOUR_NAMESPACE-admin
        containers: [{name: ray-node, image: "rayproject/ray:2.54.0", resources: {requests: {cpu: 1500m}}}]
  large:
    idle_timeout_s: 90
    resources: {licence: 2}
    worker_setup_commands: [pip install numpy]
    node_config:
      spec:
        containers: [{name: ray-node, image: "rayproject/ray:2.54.0", resources: {limits: {cpu: 8, nvidia.com/gpu: 1}}}]
head_node: {}
worker_nodes: {}
