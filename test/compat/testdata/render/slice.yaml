cluster_name: slices
head_node_type: head
available_node_types:
  head:
    node_config: {image: "rayproject/ray:2.54.0", cpu: 1, memory: 4Gi}
  tpu:
    hosts: 4
    max_workers: 2
    node_config:
      image: rayproject/ray:2.54.0
      cpu: 24
      memory: 200Gi
      limits: {google.com/tpu: 4}
      node_selector: {cloud.google.com/gke-tpu-topology: 2x2x4}
