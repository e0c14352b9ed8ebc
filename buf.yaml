version: v2
modules:
  - path: plugin/proto
  - path: autoscaler/internal/framework/ray/gcs
  - path: plugin/python/proto
breaking:
  use: [FILE]
