"""`python -m benchmarks.histories [COUNT]` plays that many histories, or a million, and fails at the first fault."""

import sys

from benchmarks.histories.oracle import check_histories

count = int(sys.argv[1]) if len(sys.argv) > 1 else 1_000_000
seen = check_histories(range(count))
for causes, evaluations in seen.most_common():
    print(f"{evaluations:>11,}  {causes}")
print(f"{count:,} histories with {seen.total():,} evaluations: no disagreement, and no unearned approval.")
