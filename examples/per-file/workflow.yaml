# One instance for each file. Add a file to texts/, and only its own instance and the total run.
params:
  text: {files: "texts/*.txt"}

tasks:
  - id: count
    command: wc -w < {in.text} > {out.words}
    inputs: {text: "{text}"}
    outputs: {words: words.txt}

  - id: total
    command: awk '{ sum += $1 } END { print sum }' {in.counts} > {out.total}
    inputs: {counts: count.words}
    outputs: {total: total.txt}
    gather: text
