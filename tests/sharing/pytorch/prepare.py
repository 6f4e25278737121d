import json
import sys

with open(sys.argv[1], "w") as rows:
    json.dump([[x / 10, 3 * x / 10 + 1] for x in range(10)], rows)
