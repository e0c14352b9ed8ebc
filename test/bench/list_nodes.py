"""Lists the nodes once for each line of standard input, and prints how many have tags and an IP."""

import sys

from podscale.provider import Provider

with Provider("bench", {"namespace": sys.argv[1]}) as provider:
    for _ in sys.stdin:
        print("answer", sum(1 for node in provider.list() if node.tags and node.internal_ip), flush=True)
