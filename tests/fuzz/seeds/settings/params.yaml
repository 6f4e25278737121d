base: &b {lr: 1e-5}
train:
  <<: *b
  id: "007"
  size: !!python/tuple [1, 2]
  text: |
    two
    lines
