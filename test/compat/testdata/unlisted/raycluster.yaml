apiVersion: ray.io/v1
kind: RayCluster
metadata: {name: theirs, namespace: ml}
spec:
  enableInTreeAutoscaling: true
  autoscalerOptions: {idleTimeoutSeconds: 30, upscalingMode: Conservative}
  headGroupSpec:
    serviceType: NodePort
    rayStartParams: {num-cpus: "0", dashboard-port: "8266"}
    template: &template
      spec:
        containers: [{name: ray, image: rayproject/ray, resources: {limits: {cpu: 2}}}]
  workerGroupSpecs:
    - groupName: slices
      replicas: 2
      minReplicas: 1
      maxReplicas: 5
      numOfHosts: 2
      idleTimeoutSeconds: 90
      resources: {cpu: "1", special: "2"}
      labels: {zone: b}
      rayStartParams: {labels: rack=a, disable-usage-stats: "true"}
      template: *template
    - {groupName: suspended, suspend: true, maxReplicas: 3, template: *template}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data: {level: debug}
