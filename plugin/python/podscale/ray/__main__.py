"""Runs on the head before Ray starts, since an autoscaler that cannot work would only say so in a log there."""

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
