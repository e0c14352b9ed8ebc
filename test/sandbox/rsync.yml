# The rsync that the patterns of rsync_exclude and rsync_filter are compared with.
channels: [conda-forge, nodefaults]
dependencies:
  - rsync=3.4.4
