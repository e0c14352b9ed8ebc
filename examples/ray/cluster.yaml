# A Ray cluster that grows from no workers to four, and back.
cluster_name: demo
max_workers: 4
idle_timeout_minutes: 0.1 # short, to see it shrink; a few minutes suit real work
provider:
  type: kubernetes
head_node_type: head
available_node_types:
  head:
    resources: {CPU: 0} # keeps tasks off the head
    node_config: &small
      image: rayproject/ray:2.54.0
      cpu: 1
      memory: 3Gi
      requests: {cpu: 100m, memory: 512Mi} # so that it all fits on a laptop
  worker:
    node_config: *small
