# Start it with `podscale up cluster.yaml`. docs/cluster-file.md lists every key.
cluster_name: my-cluster
max_workers: 10 # of all types together
idle_timeout_minutes: 5
provider:
  type: kubernetes
  # namespace: ml # default: the kubeconfig's
head_node_type: head
available_node_types:
  head:
    resources: {CPU: 0} # keeps tasks off the head
    node_config: {image: "rayproject/ray:2.54.0", cpu: 1, memory: 4Gi}
  cpu:
    min_workers: 0 # more come with demand
    node_config: {image: "rayproject/ray:2.54.0", cpu: 2, memory: 4Gi}
  # gpu: # launched only for work that asks for a GPU
  #   max_workers: 2
  #   node_config: {image: "rayproject/ray:2.54.0-gpu", cpu: 4, memory: 16Gi, gpu: 1}
