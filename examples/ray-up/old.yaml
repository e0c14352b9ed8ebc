# A file for Ray's former Kubernetes provider. To run it with Ray's own launcher and autoscaler:
#
#   podscale convert --to ray old.yaml > cluster.yaml
#   ray up cluster.yaml
#   ray exec cluster.yaml 'python ~/work/job.py'
#   ray down cluster.yaml
cluster_name: classic
min_workers: 0
max_workers: 2
idle_timeout_minutes: 0.1 # short, to see it shrink
provider:
  type: kubernetes
  use_internal_ips: true
  autoscaler_service_account:
    metadata: {name: autoscaler}
  autoscaler_role:
    metadata: {name: autoscaler}
    rules:
      - apiGroups: [""]
        resources: [pods, pods/status, pods/exec]
        verbs: [get, watch, list, create, delete, patch]
  autoscaler_role_binding:
    metadata: {name: autoscaler}
    subjects: [{kind: ServiceAccount, name: autoscaler}]
    roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: autoscaler}
head_node:
  kind: Pod
  spec:
    serviceAccountName: autoscaler
    containers:
      - &ray
        name: ray-node
        image: rayproject/ray:2.54.0
        command: [/bin/bash, -c, "sleep infinity"]
        resources:
          requests: {cpu: 100m, memory: 512Mi}
          limits: {cpu: 1, memory: 3Gi}
worker_nodes:
  kind: Pod
  spec:
    containers: [*ray]
file_mounts:
  ~/work: ../ray
setup_commands:
  - echo "set up" >> ~/setup.log
head_start_ray_commands:
  - ray stop
  - ray start --head --num-cpus=0 --redis-port=6379 --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - ray start --redis-address=$RAY_HEAD_IP:6379
