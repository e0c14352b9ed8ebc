# The linters, type checkers, code generator and wheel builder.
channels: [conda-forge, nodefaults]
dependencies:
  - golangci-lint=2.12.2
  - buf=1.66.0
  - ruff=0.16.9
  - mypy=2.3.0
  - hatchling=1.32.4
  - types-protobuf=7.34.1.20260518
  - python=3.11
