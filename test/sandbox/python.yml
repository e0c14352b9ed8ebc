# The content of the sandbox's Ray and Dask image, which also serves as the Redis and TensorBoard images.
# The Python tests run in this environment too.
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.11
  - ray-default=2.54.0
  - pandas=2.3.3 # Ray Data needs pandas, and pyarrow with its datasets, Parquet and joins
  - pyarrow-core=22.0.0
  - libarrow-dataset=22.0.0
  - fastapi=0.128.0 # Ray Serve needs these four
  - uvicorn=0.40.0
  - starlette=0.50.0
  - watchfiles=1.1.1
  - distributed=2026.8.0
  - redis-server=8.8.0
  - tensorboard=2.20.0
  - setuptools<81 # TensorBoard imports pkg_resources
  - pytest=9.1.1
