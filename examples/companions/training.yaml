# Actors that count their steps in Redis and write summaries to a shared folder, which TensorBoard shows:
#   podscale up training.yaml
#   podscale forward training --companion tensorboard 6006
cluster_name: training
framework: none
provider:
  volumes:
    shared:
      nfs: {server: nfs.example.org, path: /exports/training} # your own server; or use storage_class and size
      mount_path: /shared
  companions:
    redis: {preset: redis}
    tensorboard: {preset: tensorboard, logs: shared/runs, args: [--reload_interval=1]}
available_node_types:
  actor:
    min_workers: 2
    max_workers: 16
    node_config:
      image: tensorflow/tensorflow:2.20.0
      cpu: 1
      memory: 1Gi
      requests: {cpu: 50m, memory: 128Mi}
      command:
        - python
        - -c
        - |
          import os, signal, socket, sys, time
          from tensorboard.summary import Writer

          signal.signal(signal.SIGTERM, lambda *_: sys.exit())
          redis = socket.create_connection((os.environ["REDIS_HOST"], os.environ["REDIS_PORT"])).makefile("rw")
          writer = Writer("/shared/runs/" + os.environ["PODSCALE_NODE_ID"])
          while True:
              print("INCR steps", file=redis, flush=True)
              step = int(redis.readline().lstrip(":"))
              writer.add_scalar("reward", 1 - 1 / step, step)
              writer.flush()
              time.sleep(1)
