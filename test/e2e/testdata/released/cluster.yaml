cluster_name: Kept Sample
framework: none
head_node_type: head
provider:
  volumes:
    data: {storage_class: none, size: 1Gi}
  companions:
    redis: {preset: redis}
available_node_types:
  head: {node_config: {image: busybox}}
  cpu: {max_workers: 2, node_config: {image: busybox, cpu: 1}}
  slice: {max_workers: 1, hosts: 2, node_config: {image: busybox}}
  stuck: {max_workers: 1, priority: -1, node_config: {image: busybox, node_selector: {pool: none}}}
