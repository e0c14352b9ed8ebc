cluster_name: ray
head_node_type: head
available_node_types:
  head: {node_config: {image: "rayproject/ray:2.54.0", cpu: 1, memory: 2Gi}}
  cpu: {node_config: {image: "rayproject/ray:2.54.0", cpu: 500m}}
  gpu:
    resources: {big: 2}
    labels: {zone: a}
    start_flags: [--object-store-memory=100000000]
    node_config: {image: "rayproject/ray:2.54.0", cpu: 4, memory: 8Gi, gpu: 1}
  token: {node_config: {image: "rayproject/ray:2.54.0", env: {RAY_AUTH_MODE: token}}}
  own-token: {node_config: {image: "rayproject/ray:2.54.0", env: {RAY_AUTH_MODE: token, RAY_AUTH_TOKEN_PATH: /token}}}
