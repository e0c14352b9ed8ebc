# A file for Ray's own launcher, with podscale as its provider.
cluster_name: external
provider: {type: external, module: podscale.ray.NodeProvider}
head_node_type: head
worker_default_node_type: cpu
min_workers: 1
available_node_types:
  head:
    node_config: {image: rayproject/ray}
  cpu:
    idle_timeout_s: 120
    docker: {worker_image: rayproject/ray}
    node_config: {image: rayproject/ray}
  other:
    node_config: {image: rayproject/ray}
