# What goes into the sandbox's Ray and Dask image.
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.11
  - ray-default=2.54.0
  - distributed=2026.8.0
