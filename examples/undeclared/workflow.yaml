# Commands as you would type them, with no inputs or outputs declared. xpflow traces what each one reads and
# writes: edit words.txt, or delete a file in out/, and only what that affects runs again.
tasks:
  - id: split
    command: mkdir -p out && tr -cs '[:alpha:]' '\n' < words.txt > out/words
  - id: count
    command: sort out/words | uniq -c | sort -rn > out/counts
    deps: split
