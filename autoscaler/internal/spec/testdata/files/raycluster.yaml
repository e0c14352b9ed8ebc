cluster_name: operated
head_node_type: head
provider: {object: {kind: RayCluster}}
available_node_types:
  head: {node_config: {image: "rayproject/ray:2.54.0"}}
  cpu: {node_config: {image: "rayproject/ray:2.54.0", cpu: 1}}
