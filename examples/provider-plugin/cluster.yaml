# A cluster that uses the example provider. Build the provider first:
#   go build -o bin/podscale-provider-rack ./examples/provider-plugin
cluster_name: lab
framework: none
provider:
  type: rack
  ledger: rack.json
  machines: [192.0.2.1, 192.0.2.2, 192.0.2.3]
available_node_types:
  server: {}
