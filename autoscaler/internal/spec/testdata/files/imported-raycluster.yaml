apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data: {answer: 42}
---
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: kube
spec:
  rayVersion: 2.54.0
  enableInTreeAutoscaling: true
  autoscalerOptions: {idleTimeoutSeconds: 30, imagePullPolicy: Always}
  headGroupSpec:
    rayStartParams: {num-cpus: "0", block: "true", disable-usage-stats: "true"}
    template:
      spec:
        containers:
          - name: ray-head
            image: rayproject/ray:2.54.0
            resources: &size
              requests: {cpu: 100m, memory: 512Mi}
              limits: {cpu: 1, memory: 3Gi}
  workerGroupSpecs:
    - groupName: readers
      replicas: 1
      minReplicas: 0
      maxReplicas: 2
      rayStartParams:
        resources: '"{\"reader\": 1}"'
        object-store-memory: "100000000"
      template:
        spec:
          containers:
            - name: ray-worker
              image: rayproject/ray:2.54.0
              command: [bash, -c, "echo ready > /tmp/prepared"]
              envFrom: [{configMapRef: {name: settings}}]
              resources: *size
    - groupName: tpu
      maxReplicas: 2147483647
      numOfHosts: 4
      template:
        spec:
          containers: [{name: ray-worker, image: "rayproject/ray:2.54.0", resources: {limits: {google.com/tpu: 4}}}]
