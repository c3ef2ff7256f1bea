"""How the CPU time of each free-text scorer grows with a hostile reply: 10 times is linear.

python -m measurements.free_text_growth
"""

import time

from tests.support.hostile_text import PIECES, SCORERS, run_of

SIZE = 1_000_000


def seconds(scorer, reply):
    start = time.process_time()
    scorer(reply)
    return time.process_time() - start


def main():
    print(f"{'scorer':9} {'seconds for 1M characters':>26} {'ratio to 100k':>14}  slowest reply")
    for name, scorer in SCORERS.items():
        scorer("imports are not timed")
        small, piece = max((seconds(scorer, run_of(p, SIZE // 10)), p) for p in PIECES)
        large = seconds(scorer, run_of(piece, SIZE))
        print(f"{name:9} {large:26.2f} {large / small:14.1f}  {piece!a} repeated", flush=True)


if __name__ == "__main__":
    main()
