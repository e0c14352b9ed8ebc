# The test writes the mounted files.
cluster_name: mounts
head_node_type: head
file_mounts:
  ~/project: ./project
  /etc/train/settings.ini: ./settings.ini
rsync_exclude: ["*.log"]
initialization_commands: [echo first]
setup_commands: [~/project/run.sh]
available_node_types:
  head:
    node_config: &pod {image: "rayproject/ray:2.54.0", cpu: 1, memory: 4Gi}
  worker:
    node_config: *pod
