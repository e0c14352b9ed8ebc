version: v2
plugins:
  - local: [go, -C, test/tools, tool, protoc-gen-go]
    out: .
    opt: module=github.com/podscale/podscale
  - local: [go, -C, test/tools, tool, protoc-gen-go-grpc]
    out: .
    opt: module=github.com/podscale/podscale
