seed: 0
result: result.txt
