# Ray's launch file from before it had node types.
cluster_name: old
min_workers: 1
max_workers: 3
initial_workers: 1
autoscaling_mode: default
target_utilization_fraction: 0.8
auth: {ssh_user: ubuntu}
docker: {image: rayproject/ray}
cluster_synced_files: []
file_mounts_sync_continuously: false
rsync_filter: [.gitignore]
metadata: {}
no_restart: false
provider:
  type: kubernetes
  use_internal_ips: true
  _operator: false
  cache_stopped_nodes: false
  disable_node_updaters: true
  disable_launch_config_check: true
  foreground_node_launch: true
  worker_liveness_check: false
  worker_rpc_drain: true
head_node: &pod
  apiVersion: v1
  kind: Pod
  spec:
    containers: [{name: ray-node, image: rayproject/ray, resources: {requests: {cpu: 1}}}]
worker_nodes: *pod
