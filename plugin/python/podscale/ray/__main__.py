"""Checks on the head, before Ray starts, that the node provider works there.

Without this check, `ray up` would succeed, and a broken autoscaler would only show in a log on the head.
"""

import json
import sys

from podscale import Error
from podscale.ray import NodeProvider

with open(sys.argv[1]) as file:
    config = json.load(file)
try:
    NodeProvider(config["provider"], config["cluster_name"]).non_terminated_nodes({})
except Error as error:
    sys.exit(f"podscale: Ray's autoscaler could not work from the head: {error}")
