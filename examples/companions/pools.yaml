# Two fixed-size pools of workers that are not autoscaled: one runs continuously, and the other runs to completion.
cluster_name: pools
framework: none
provider:
  companions:
    redis: {preset: redis}
    pollers:
      replicas: 2
      image: redis:8.8
      command:
        - sh
        - -c
        - >-
          trap exit TERM; while :; do
          redis-cli -h $(REDIS_HOST) -p $(REDIS_PORT) sadd pollers $HOSTNAME; sleep 1; done
    shards:
      kind: Job
      replicas: 2
      completions: 3
      ttl_seconds: 3600
      image: redis:8.8
      command:
        - sh
        - -c
        - until redis-cli -h $(REDIS_HOST) -p $(REDIS_PORT) rpush done $JOB_COMPLETION_INDEX; do sleep 1; done
available_node_types:
  extra:
    node_config: {image: "busybox:1.36", command: [sleep, infinity]}
