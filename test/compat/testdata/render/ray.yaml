cluster_name: train
max_workers: 10
head_node_type: head
setup_commands: [echo every node]
head_setup_commands: [echo the head]
worker_setup_commands: [echo a worker]
available_node_types:
  head:
    resources: {CPU: 0}
    node_config: {image: "rayproject/ray:2.54.0", cpu: 1, memory: 4Gi}
  gpu:
    max_workers: 8
    resources: {special: 1}
    labels: {zone: b}
    start_flags: [--object-store-memory=1000000000]
    node_config: {image: "rayproject/ray:2.54.0-gpu", cpu: 8, memory: 32Gi, gpu: 1, env: {LOG: debug}}
