# Leans on the old provider's defaults for everything else.
cluster_name: tiny
max_workers: 1
provider: {type: kubernetes, use_internal_ips: true, namespace: research}
