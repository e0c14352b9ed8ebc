# A Dask cluster with two types of worker. The type "big" scales up only for tasks that ask for the resource "big".
cluster_name: frames
framework: dask
idle_timeout_minutes: 0.1 # short, to see it shrink
head_node_type: scheduler
available_node_types:
  scheduler:
    node_config: &small
      image: ghcr.io/dask/dask:2026.8.0-py3.11 # the same Dask and Python as the client's
      cpu: 1
      memory: 1Gi
      requests: {cpu: 100m, memory: 256Mi} # so that it all fits on a laptop
  small:
    max_workers: 3
    priority: 1
    node_config: *small
  big:
    max_workers: 2
    resources: {big: 1}
    node_config: {<<: *small, memory: 2Gi}
