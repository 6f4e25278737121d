params: {v: ["a b", "it's", "$(x)", ""], n: {range: [08, 10]}}
x-shared: &shared {publish: false, observe: no}
tasks:
  quoting:
    <<: *shared
    inputs: {data: [one.txt, "two {n}.txt"]}
    command: |
      # {comment}
      cat <<END | awk '{print $1}' {in.data}
      {v} \{v} ${HOME} {{v}}
      END
      cat <<-'RAW'
      {n}
      RAW
      echo "$(echo {v} `echo {n}`)" $(( {n} + 1 )) ${x:-{n}} {a,b}
      case {v} in a) echo ;; esac
