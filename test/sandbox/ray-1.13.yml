# The last Ray with a Kubernetes provider of its own, for the benchmark.
channels: [conda-forge, nodefaults]
dependencies:
  - ray-core=1.13.0
  - python-kubernetes=33.1.0
  - numpy<2
