"""Sets the shipped study with halving against the full search over the same configs. It trains nothing.

Usage: python3 benches/halving.py, with pandas and pyarrow.
"""

from pathlib import Path

import pandas

RESULTS = Path(__file__).parents[1] / "results"
SEARCH_SEEDS = 3


def winner(trials: pandas.DataFrame) -> pandas.DataFrame:
    """The trials of the best config among those that ran every search seed."""
    searched = trials[trials.stage == "search"].groupby("config").validation.agg(["mean", "size"])
    return trials[trials.config == searched[searched["size"] == SEARCH_SEEDS]["mean"].idxmax()]


def main() -> None:
    halving, full = (pandas.read_parquet(RESULTS / f"sst2-{name}/trials.parquet") for name in ["halving", "protocol"])
    full = full[full.config <= halving.config.max()]
    for cost in ["steps", "seconds"]:
        searches = [trials[trials.stage != "final"][cost].sum() for trials in [halving, full]]
        whole = halving[cost].sum() / full[cost].sum()
        print(f"{cost}: {searches[0] / searches[1]:.0%} in the search, {whole:.0%} in all")
    for arm in halving.augmentation.unique():
        for name, trials in [("halving", halving), ("full", full)]:
            finals = winner(trials[trials.augmentation == arm]).query("stage == 'final'")
            print(f"{arm}, {name}: config {finals.config.iloc[0]}, {finals.test.mean():.1f} ± {finals.test.std():.1f}")


if __name__ == "__main__":
    main()
