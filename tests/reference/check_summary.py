"""Recomputes a study's cells, intervals and p-values with pandas and SciPy, from trials.parquet alone.

Usage: augstudy summary FOLDER --json | check_summary.py FOLDER/trials.parquet KEEP
"""

import json
import sys

import pandas
from pytest import approx
from scipy import stats

KEYS = ["model", "dataset", "size", "augmentation"]


def select_best(trials, keep):
    search_seeds = trials.groupby("config").size().min()
    means = trials[trials.seed < search_seeds].groupby("config").validation.mean().round(9)
    finals = trials[trials.config == means.idxmax()]
    return means.idxmax(), finals.sort_values(["validation", "seed"], ascending=[False, True]).head(keep).test


def main():
    summary, trials = json.load(sys.stdin), pandas.read_parquet(sys.argv[1])
    chosen = {key: select_best(cell, int(sys.argv[2])) for key, cell in trials.groupby(KEYS)}
    assert len(summary["cells"]) == len(chosen) and summary["comparisons"]
    for cell in summary["cells"]:
        config, kept = chosen[tuple(cell[key] for key in KEYS)]
        low, high = stats.t.interval(0.95, len(kept) - 1, kept.mean(), max(stats.sem(kept), 1e-300))
        found = [cell[name] for name in ["config", "n", "mean", "sd", "ci_low", "ci_high"]]
        assert found == approx([config, len(kept), kept.mean(), kept.std(), low, high], abs=1e-7), cell
    for comparison in summary["comparisons"]:
        key = tuple(comparison[key] for key in KEYS)
        arm, baseline = chosen[key][1], chosen[(*key[:3], comparison["baseline"])][1]
        tests = [stats.ttest_ind(arm, baseline, equal_var=False, alternative=side) for side in ["greater", "less"]]
        found = [comparison[name] for name in ["difference", "p_greater", "p_less"]]
        assert found == approx([arm.mean() - baseline.mean(), *(test.pvalue for test in tests)], abs=1e-9), comparison
    print(f"{len(chosen)} cells and {len(summary['comparisons'])} comparisons match SciPy")


if __name__ == "__main__":
    main()
