"""A job for examples/ray/cluster.yaml. Its tasks import a module of this folder, on workers that start for them."""

import ray
import shards

ray.init()
score = ray.remote(shards.score)
scores = ray.get([score.remote(shard) for shard in range(8)])
print(f"the best of {len(scores)} shards has the score {max(scores)}")
