# The linters, type checkers and code generator.
channels: [conda-forge, nodefaults]
dependencies:
  - golangci-lint=2.12.2
  - buf=1.66.0
  - ruff=0.16.9
  - mypy=2.3.0
  - python=3.11
