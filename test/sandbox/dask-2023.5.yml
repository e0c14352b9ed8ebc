# The last Dask whose plain image has Python 3.8, in which podscale's scripts for Dask's pods must still run.
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.8
  - distributed=2023.5.0
