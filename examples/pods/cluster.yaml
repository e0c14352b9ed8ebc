# Plain pods, sized by `podscale scale` and `podscale request`.
cluster_name: pool
framework: none
max_workers: 100
idle_timeout_minutes: 0
available_node_types:
  worker:
    node_config:
      image: busybox:1.36
      command: [sh, -c, "trap exit TERM; sleep infinity & wait"]
      cpu: 1
      memory: 64Mi
      requests: {cpu: 10m}
