# Ray's oldest form: one pod for the head and one for the workers.
cluster_name: old
min_workers: 1
max_workers: 3
initial_workers: 1
autoscaling_mode: default
idle_timeout_minutes: 5
auth: {ssh_user: root}
provider:
  type: kubernetes
  use_internal_ips: true
  namespace: research
  autoscaler_service_account: {apiVersion: v1, kind: ServiceAccount, metadata: {name: launcher}}
  autoscaler_role:
    apiVersion: rbac.authorization.k8s.io/v1beta1
    kind: Role
    metadata: {name: launcher, namespace: research}
    rules: [{apiGroups: [""], resources: [pods], verbs: [get, list]}]
head_node:
  kind: Pod
  metadata: {generateName: old-head-}
  spec:
    serviceAccountName: launcher
    containers:
      - &ray
        name: ray-node
        image: rayproject/ray:2.54.0
        command: [/bin/bash, -c, "sleep infinity"]
        resources:
          requests: {cpu: 100m, memory: 512Mi}
          limits: {cpu: 1, memory: 3Gi}
        env:
          - {name: CORES, value: 1}
worker_nodes:
  pod:
    spec: {containers: [*ray]}
  service:
    spec: {ports: [{port: 8000}]}
  ingress:
    apiVersion: extensions/v1beta1
    kind: Ingress
    spec:
      rules:
        - http:
            paths:
              - path: /${RAY_POD_NAME}
                backend: {serviceName: "${RAY_POD_NAME}", servicePort: 8000}
file_mounts:
  ~/project: ./project
rsync_exclude: ["**/*.log"]
setup_commands:
  - echo "export GREETING='$(cat ~/project/greeting.txt)'" >> ~/.bashrc
worker_setup_commands:
  - echo "$RAY_HEAD_IP" > ~/head
head_start_ray_commands:
  - ray stop
  - ulimit -n 65536; ray start --head --num-cpus=0 --redis-port=6380 --autoscaling-config=~/ray_bootstrap_config.yaml --webui-host 0.0.0.0
worker_start_ray_commands:
  - ray stop
  - ulimit -n 65536; ray start --num-cpus=$CORES --resources='{"disk":2}' --redis-address=$RAY_HEAD_IP:6380
