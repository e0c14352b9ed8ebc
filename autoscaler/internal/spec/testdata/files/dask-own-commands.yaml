cluster_name: own
framework: dask
head_node_type: scheduler
available_node_types:
  scheduler: {node_config: {spec: {containers: [{name: main, image: dask, args: [dask, scheduler]}]}}}
  worker: {node_config: {spec: {containers: [{name: main, image: dask, args: [dask, worker]}]}}}
