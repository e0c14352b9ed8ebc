"""Prints seeded random demands, one JSON object to a line, each with the least price of nodes that hold it.

Usage: optimum.py SEED COUNT CATALOGUE, where the catalogue is "aws" or "random".
Sizes are CPUs, GiB and GPUs. If the solver runs out of time, the price is its lower bound, which favours no contestant.
"""

import json
import random
import sys

import numpy as np
from scipy.optimize import Bounds, LinearConstraint, milp

# These are on-demand prices of AWS in us-east-1, in dollars an hour, for the families c6i, m6i, r6i and g4dn.
AWS = [
    *[([cpus, cpus * 2, 0], cpus * 0.0425) for cpus in (4, 16, 64)],
    *[([cpus, cpus * 4, 0], cpus * 0.048) for cpus in (4, 16, 64)],
    *[([cpus, cpus * 8, 0], cpus * 0.063) for cpus in (4, 16, 64)],
    ([4, 16, 1], 0.526),
    ([16, 64, 1], 1.204),
    ([48, 192, 4], 3.912),
]


def random_catalogue(rng):
    """Returns twelve types whose prices stray from their sizes. Some type holds any bundle."""
    sizes = [[32, 256, 0], [24, 192, 2]]
    for _ in range(10):
        cpus = rng.choice([2, 4, 6, 8, 12, 16, 24, 32, 48])
        sizes.append([cpus, cpus * rng.choice([1, 2, 4, 8]), rng.choice([0, 0, 0, 0, 1, 4])])
    return [(s, (s[0] * 0.03 + s[1] * 0.004 + s[2] * 0.9) * rng.uniform(0.8, 1.25)) for s in sizes]


def random_demand(rng):
    demand = {}
    for _ in range(rng.randint(1, 4)):
        cpus, gpus = rng.randint(1, 8), int(rng.random() < 0.2)
        gibibytes = rng.randint(0, 12 * cpus)
        demand[cpus, min(gibibytes, 192), gpus] = rng.randint(1, 10 if gpus else 40)
    return list(demand.items())


def fillings(free, demand):
    """Yields the ways to fill a node in which the last shape takes all the room that is left."""
    (size, count), rest = demand[0], demand[1:]
    most = min([count] + [room // need for room, need in zip(free, size) if need])
    if not rest:
        yield (most,)
        return
    for n in range(most + 1):
        for others in fillings([room - n * need for room, need in zip(free, size)], rest):
            yield (n, *others)


def least_price(types, demand):
    prices = {}
    for size, price in types:
        for filling in fillings(size, demand):
            prices[filling] = min(price, prices.get(filling, price))

    def is_beaten(filling):
        larger = [(*filling[:i], n + 1, *filling[i + 1 :]) for i, n in enumerate(filling)]
        return any(prices.get(other, np.inf) <= prices[filling] for other in larger)

    kept = [filling for filling in prices if not is_beaten(filling)]
    covers = LinearConstraint(np.array(kept).T, lb=[count for _, count in demand])
    options = {"time_limit": 10, "mip_rel_gap": 1e-6}
    costs = [prices[filling] for filling in kept]
    return milp(costs, constraints=covers, integrality=1, bounds=Bounds(0), options=options).mip_dual_bound


def main(seed, count, catalogue):
    rng = random.Random(int(seed))
    for _ in range(int(count)):
        types = [(size, round(price, 3)) for size, price in (AWS if catalogue == "aws" else random_catalogue(rng))]
        rng.shuffle(types)
        demand = random_demand(rng)
        case = {
            "types": [[*size, price] for size, price in types],
            "demand": [[*size, n] for size, n in demand],
            "optimum": round(least_price(types, demand), 4),
        }
        print(json.dumps(case, separators=(",", ":")), flush=True)


main(*sys.argv[1:])
