"""Prints the most power that any verdict could have with a few repeats: the bounds in docs/statistics.md.

A study is reduced to its difference, which is normal, and the deviation of its repeats. The verdict is even told the
variance of the seeds, the search and the test set. Each cell of a grid over the two numbers has a chance of "helps",
and a linear programme makes those chances best for one setting. "Hurts" mirrors "helps", and together they must stay
within 6% for equal arms, whatever the variance between training samples. Needs SciPy.
"""

import numpy as np
from numpy.typing import NDArray
from scipy import optimize, stats

LEVEL = 0.06
# The simulation's "All three": the variance of one repeat's seeds and search, and that of the test set.
WITHIN, TEST_SET = 0.9, 0.49
DEVIATIONS = np.concatenate([[0], np.geomspace(0.02, 300, 200), [np.inf]])
DIFFERENCES = np.concatenate([[0], np.geomspace(0.05, 2000, 700), [np.inf]])


def cells(repeats: int, sample: float, errors: float) -> NDArray[np.float64]:
    """Each cell's chance, when the true effect is so many standard `errors`."""
    of_mean = (WITHIN + sample**2) / repeats
    deviations = np.diff(stats.chi2.cdf((repeats - 1) * DEVIATIONS**2 / of_mean, repeats - 1))
    differences = np.diff(stats.norm.cdf(DIFFERENCES / np.sqrt(of_mean + TEST_SET) - errors))
    return np.outer(deviations, differences).ravel()


def most_power(repeats: int, sample: float) -> float:
    gains = cells(repeats, sample, 3)
    useful = gains > 1e-10
    costs = [2 * cells(repeats, other, 0)[useful] for other in [0, *np.geomspace(0.3, 40, 30)]]
    return -float(optimize.linprog(-gains[useful], A_ub=costs, b_ub=[LEVEL] * len(costs), bounds=(0, 1)).fun)


def main() -> None:
    for repeats, sample in [(5, 3), (3, 0), (3, 1), (3, 3), (2, 3)]:
        print(f"{repeats} repeats, sample {sample}: {100 * most_power(repeats, sample):.1f}%")


if __name__ == "__main__":
    main()
