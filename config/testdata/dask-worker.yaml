# The worker spec of dask-kubernetes' classic KubeCluster.
kind: Pod
spec:
  restartPolicy: Never
  containers:
    - name: dask
      image: daskdev/dask:2026.8.0
      args: [dask-worker, --nthreads, 2, --no-bokeh, --resources, "disk=1", --memory-limit, 1GB, --death-timeout, "60"]
      resources:
        requests: {cpu: 100m, memory: 256Mi}
        limits: {cpu: 1, memory: 1G}
