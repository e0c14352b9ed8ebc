cluster_name: ports
framework: none
provider:
  companions:
    server:
      image: busybox
      ports:
        - 80
        - {name: api, port: 81, protocol: TCP, app_protocol: grpc}
        - {name: dns, port: 53, protocol: UDP}
        - {name: signals, port: 82, protocol: SCTP}
available_node_types:
  cpu:
    node_config: {image: busybox}
