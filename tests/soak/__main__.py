import argparse
import shutil
import sys
import tempfile
from pathlib import Path

from .run import soak

MOST_MINUTES = 24 * 60


def main() -> None:
    parser = argparse.ArgumentParser("./dev soak", description="Three nodes under traffic, cuts and kills.")
    parser.add_argument("minutes", nargs="?", type=float, default=30, metavar="MINUTES", help="default: 30")
    parser.add_argument("--seed", type=int, default=1, help="chooses the traffic and the faults; default: 1")
    parser.add_argument("--keep", action="store_true", help="keep the logs and samples of a run that passes")
    options = parser.parse_args()
    if not 0 < options.minutes <= MOST_MINUTES:
        parser.error(f"MINUTES must be above 0 and at most {MOST_MINUTES}")

    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[attr-defined]
    folder = Path(tempfile.mkdtemp(prefix="ibid-soak-"))
    print(f"Soaking for {options.minutes:g} minutes with seed {options.seed}, in {folder}")
    failures = soak(folder, options.minutes * 60, options.seed)
    if failures:
        sys.exit(f"FAILED {len(failures)} times, first with: {failures[0]}\nThe logs are in {folder}")
    if not options.keep:
        shutil.rmtree(folder)
    print("Passed.")


main()
