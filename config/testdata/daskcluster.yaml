apiVersion: kubernetes.dask.org/v1
kind: DaskCluster
metadata:
  name: frames
  labels: {team: data}
spec:
  idleTimeout: 0
  scheduler:
    spec:
      containers: [{name: scheduler, image: "daskdev/dask:2026.8.0", args: [dask-scheduler]}]
    service:
      selector: {dask.org/cluster-name: frames, dask.org/component: scheduler}
      ports: [{name: tcp-comm, port: 8786}]
  worker:
    replicas: 2
    spec:
      containers: [{name: worker, image: "daskdev/dask:2026.8.0", args: [dask-worker, --name, $(DASK_WORKER_NAME), --nthreads=1]}]
---
apiVersion: kubernetes.dask.org/v1
kind: DaskWorkerGroup
metadata: {name: highmem}
spec:
  cluster: frames
  worker:
    replicas: 0
    spec:
      containers: [{name: worker, image: "daskdev/dask:2026.8.0", args: [dask, worker, --resources, MEMORY=32e9]}]
---
apiVersion: kubernetes.dask.org/v1
kind: DaskAutoscaler
metadata: {name: frames}
spec: {cluster: frames, minimum: 1, maximum: 5}
