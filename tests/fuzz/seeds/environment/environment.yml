channels: [conda-forge]
dependencies:
  - python=3.12
  - pip:
      - -e .
variables: {A: b}
