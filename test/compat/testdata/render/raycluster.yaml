cluster_name: operated
provider:
  object: {kind: RayCluster}
head_node_type: head
setup_commands: [echo every node]
available_node_types:
  head:
    resources: {CPU: 0}
    node_config: {image: "rayproject/ray:2.54.0", cpu: 1, memory: 4Gi}
  gpu:
    min_workers: 1
    max_workers: 8
    resources: {special: 1}
    node_config: {image: "rayproject/ray:2.54.0-gpu", cpu: 8, memory: 32Gi, gpu: 1}
