cluster_name: dask
framework: dask
head_node_type: scheduler
abandon_timeout_minutes: 30
available_node_types:
  scheduler: {start_flags: [--idle-timeout=1h], node_config: {image: "daskdev/dask:2026.8.0"}}
  small: {node_config: {image: "daskdev/dask:2026.8.0", cpu: 500m}}
  big:
    resources: {big: 1}
    start_flags: [--no-nanny]
    node_config: {image: "daskdev/dask:2026.8.0", cpu: 2, memory: 4Gi}
