# The test writes the mounted files, so that their modes do not depend on the checkout.
cluster_name: mounts
head_node_type: head
file_mounts: {~/code: project, "/etc/my settings/": project/main.py}
rsync_exclude: ["*.log", "**/.git/**"]
available_node_types:
  head: {node_config: {image: "rayproject/ray:2.54.0"}}
  cpu: {worker_setup_commands: [pip install -e ~/code], node_config: {image: "rayproject/ray:2.54.0"}}
