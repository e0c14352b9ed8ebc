cluster_name: frames
framework: dask
abandon_timeout_minutes: 10
head_node_type: scheduler
available_node_types:
  scheduler:
    node_config: {image: "daskdev/dask:2026.8.0", cpu: 1, memory: 1Gi}
  big:
    resources: {big: 1}
    node_config: {image: "daskdev/dask:2026.8.0", cpu: 4, memory: 16Gi}
  own-command:
    node_config: {image: "daskdev/dask:2026.8.0", cpu: 2, args: [dask, worker, --nthreads, "2"]}
