# Sweeping and gathering. `sizes` inherits its params from its input; `table` joins them again.
params:
  tool: [gzip, cat]
  lines: [1000, 100000]

tasks:
  - id: numbers
    command: seq {lines} > {out.text}
    outputs: {text: numbers.txt}

  - id: sizes
    command: "{tool} < {in.text} | wc -c > {out.bytes}"
    inputs: {text: numbers.text}
    outputs: {bytes: bytes.txt}

  - id: table
    command: |
      echo tool,lines,bytes > {out.table}
      tail -n +2 {in.sizes.index} | while IFS=, read -r tool lines path; do
        echo "$tool,$lines,$(cat "$path")"
      done >> {out.table}
    inputs: {sizes: sizes.bytes}
    outputs: {table: table.csv}
    gather: [tool, lines]
