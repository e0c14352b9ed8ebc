cluster_name: slice
head_node_type: head
available_node_types:
  head: {node_config: {image: "rayproject/ray:2.54.0"}}
  tpu: {hosts: 4, node_config: {image: "rayproject/ray:2.54.0", cpu: 8, limits: {google.com/tpu: 4}}}
