cluster_name: own
head_node_type: head
setup_commands: ["echo 'it''s set up'", pwd]
head_start_ray_commands: [ray stop, "ray start --head --port=6380 --dashboard-port 8266 --ray-client-server-port=10002"]
worker_start_ray_commands: [ray stop, "ray start --address=$RAY_HEAD_IP:6380"]
available_node_types:
  head: {node_config: {image: "rayproject/ray:2.54.0"}}
  cpu: {node_config: {image: "rayproject/ray:2.54.0", cpu: 2}}
