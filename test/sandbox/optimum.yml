# The solver of the integer program that the benchmark compares plans with.
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.11
  - scipy=1.16
