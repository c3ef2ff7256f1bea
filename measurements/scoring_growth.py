"""How the CPU time of each extractor grows, from hostile replies of 250 kB to those of 1 MB.

    python -m measurements.scoring_growth [EXTRACTOR ...]

Linear growth is a ratio of 4, and quadratic 16.
"""

import sys
import time
from itertools import product

from tests.support.hostile import EXTRACTORS, OPENINGS, PIECES, repeated

SIZE = 1_000_000


def seconds(extract, shape, size):
    reply = repeated(*shape, size)
    start = time.process_time()
    extract(reply)
    return time.process_time() - start


def main(names):
    print(f"{'extractor':22} {'1 MB':>7} {'ratio':>6}  slowest reply")
    for name in names or EXTRACTORS:
        extract = EXTRACTORS[name]
        extract("Imports are not timed: 1,000 or 二十.")
        # Anything worse than linear stands out at a small size, too.
        shapes = sorted(product(OPENINGS, PIECES), key=lambda s: seconds(extract, s, SIZE // 100))
        slowest, shape = max((seconds(extract, shape, SIZE), shape) for shape in shapes[-3:])
        ratio = slowest / seconds(extract, shape, SIZE // 4)
        print(f"{name:22} {slowest:6.2f}s {ratio:6.1f}  {shape!a}", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
