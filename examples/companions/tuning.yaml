# A gRPC service with its own PersistentVolumeClaim and RBAC rules. Trials reach it at $SUGGEST_HOST:$SUGGEST_PORT.
cluster_name: tuning
framework: none
provider:
  companions:
    suggest:
      image: rayproject/ray:2.54.0
      ports: [{name: grpc, port: 6789}]
      readiness_probe: {grpc: {}, periodSeconds: 1, timeoutSeconds: 5}
      volume: {storage_class: standard, size: 1Gi, mount_path: /state}
      rules:
        - {resources: [pods], verbs: [get, list]}
      command:
        - python
        - -c
        - |
          import concurrent.futures, signal, grpc

          def service(name, method, answer):
              return grpc.method_handlers_generic_handler(name, {method: grpc.unary_unary_rpc_method_handler(lambda *_: answer())})

          def suggest():
              with open("/state/trials", "a") as trials:
                  trials.write(".")
                  return str(0.1 / trials.tell()).encode()

          SERVING = b"\x08\x01"
          handlers = [service("grpc.health.v1.Health", "Check", lambda: SERVING), service("tuning.Suggestions", "Next", suggest)]
          server = grpc.server(concurrent.futures.ThreadPoolExecutor(1), handlers)
          server.add_insecure_port("0.0.0.0:6789")
          server.start()
          signal.signal(signal.SIGTERM, lambda *_: server.stop(0))
          server.wait_for_termination()
available_node_types:
  trial:
    min_workers: 1
    max_workers: 8
    node_config:
      image: rayproject/ray:2.54.0
      command:
        - python
        - -uc
        - |
          import signal, sys, grpc

          signal.signal(signal.SIGTERM, lambda *_: sys.exit())
          ask = grpc.insecure_channel("$(SUGGEST_HOST):$(SUGGEST_PORT)").unary_unary("/tuning.Suggestions/Next")
          print("learning rate", ask(b"", wait_for_ready=True).decode())
          signal.pause()
