cluster_name: pods
framework: none
available_node_types:
  sleeper: {node_config: {image: "busybox:1.36", command: [sleep, infinity]}}
