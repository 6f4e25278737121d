channels: [conda-forge]
dependencies: [pytorch-cpu]
