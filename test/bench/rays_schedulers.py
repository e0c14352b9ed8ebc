"""Gives Ray's two schedulers a case of test/costcases for each line of JSON, and prints the prices of their plans."""

import json
import logging
import sys
from functools import partial

from ray.autoscaler._private import resource_demand_scheduler as v1
from ray.autoscaler.v2.instance_manager.config import NodeTypeConfig
from ray.autoscaler.v2.scheduler import ResourceDemandScheduler, SchedulingRequest
from ray.autoscaler.v2.utils import ResourceRequestUtil

MOST = 10_000


def resources(entry):
    amounts = {"CPU": entry[0], "memory": entry[1] * 2**30, "GPU": entry[2]}
    return {name: amount for name, amount in amounts.items() if amount}


def plan_v1(types, bundles):
    ordered, _ = v1.get_bin_pack_residual([], bundles)  # Ray sorts them in this way before it plans.
    configs = {name: {"resources": size, "max_workers": MOST} for name, size in types.items()}
    scorer = partial(v1._default_utilization_scorer, node_availability_summary=None)
    counts, unmet = v1.get_nodes_for(configs, {}, "head", MOST, ordered, scorer)
    assert not unmet
    return counts


def plan_v2(types, bundles):
    request = SchedulingRequest(
        disable_launch_config_check=True,
        node_type_configs={
            name: NodeTypeConfig(name=name, min_worker_nodes=0, max_worker_nodes=MOST, resources=size)
            for name, size in types.items()
        },
        resource_requests=ResourceRequestUtil.group_by_count([ResourceRequestUtil.make(b) for b in bundles]),
    )
    reply = ResourceDemandScheduler().schedule(request)
    assert not reply.infeasible_resource_requests
    return {launch.instance_type: launch.count for launch in reply.to_launch}


def prices_of_plans(case):
    types = {f"t{i}": resources(entry) for i, entry in enumerate(case["Types"])}
    bundles = [resources(entry) for entry in case["Demand"] for _ in range(entry[3])]
    plans = [plan(types, bundles) for plan in (plan_v1, plan_v2)]
    return [sum(case["Types"][int(name[1:])][3] * count for name, count in plan.items()) for plan in plans]


logging.disable(logging.INFO)
for line in sys.stdin:
    print("answer", *(prices_of_plans(json.loads(line)) if line.startswith("{") else [0]), flush=True)
