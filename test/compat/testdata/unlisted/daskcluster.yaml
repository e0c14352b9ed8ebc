apiVersion: kubernetes.dask.org/v1
kind: DaskCluster
metadata: {name: frames}
spec:
  labels: {team: ml}
  annotations: {owner: someone}
  scheduler:
    spec:
      containers: [{name: scheduler, image: daskdev/dask, args: [dask-scheduler]}]
    service:
      selector: {dask.org/cluster-name: frames, dask.org/component: scheduler}
      ports: [{name: tcp-comm, port: 8786}]
  worker:
    replicas: 2
    metadata: {labels: {size: small}}
    spec:
      containers: [{name: worker, image: daskdev/dask, args: [dask-worker, --nprocs, "2", --nthreads, "3"]}]
---
apiVersion: kubernetes.dask.org/v1
kind: DaskWorkerGroup
metadata: {name: highmem}
spec:
  cluster: frames
  worker:
    replicas: 3
    spec:
      containers: [{name: worker, image: daskdev/dask, args: [dask, worker, --resources, big=1]}]
---
apiVersion: kubernetes.dask.org/v1
kind: DaskAutoscaler
metadata: {name: frames}
spec: {cluster: frames, minimum: 1, maximum: 7}
