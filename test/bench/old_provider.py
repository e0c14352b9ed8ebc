"""Drives Ray 1.13's Kubernetes provider as its autoscaler does: one call at a time."""

import json
import sys

from ray.autoscaler._private._kubernetes.node_provider import KubernetesNodeProvider

provider, ids = None, []
for line in sys.stdin:
    verb, _, rest = line.strip().partition(" ")
    answer = 0
    if verb == "open":
        provider = KubernetesNodeProvider({"namespace": rest}, "bench")
    elif verb == "create":
        count, pod = rest.split(" ", 1)
        provider.create_node(json.loads(pod), {"ray-node-type": "worker"}, int(count))
    elif verb == "tag":
        ids = provider.non_terminated_nodes({})
        for node in ids:
            provider.set_node_tags(node, {"ray-node-status": "up-to-date"})
    elif verb == "terminate":
        provider.terminate_nodes(ids)
    elif verb == "list":
        nodes = provider.non_terminated_nodes({})
        answer = sum(1 for node in nodes if provider.node_tags(node) and provider.internal_ip(node))
    print("answer", answer, flush=True)
