version: v2
modules:
  - path: plugin/proto
  - path: autoscaler/internal/ray/gcs
