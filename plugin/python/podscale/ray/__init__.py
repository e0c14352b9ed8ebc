"""The node provider for Ray's own launcher and autoscalers.

    provider: {type: external, module: podscale.ray.NodeProvider}

`podscale convert --to ray` writes such a file.
"""

from podscale.ray._node_provider import NodeProvider

__all__ = ["NodeProvider"]
