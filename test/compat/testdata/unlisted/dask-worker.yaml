# The worker spec of dask-kubernetes' classic KubeCluster.
kind: Pod
metadata: {name: classic, namespace: ml}
spec:
  containers:
    - name: dask
      image: daskdev/dask
      args: [dask-worker, --nthreads, "2", --no-bokeh]
      resources: {limits: {cpu: 2, memory: 6G}}
