"""Takes some trials out of a copy of each shipped study, runs the study, and checks that they come back the same.

Usage: python3 tests/reference/check_replay.py [--release PROGRAM] AUGSTUDY DATA_DIR STUDY:COUNT...

The recorded scores hold only on the kind of processor that made them, which the manifests name. On any other, give a
build of an earlier release: it runs the same trials, and its scores are the ones expected. The arms take turns.
"""

import argparse
import shutil
import subprocess
import tempfile
from pathlib import Path

import pandas

ROOT = Path(__file__).parents[2]


def trials(results: Path) -> pandas.DataFrame:
    return pandas.read_parquet(results / "trials.parquet").set_index("key", drop=False)


def sampled(stored: pandas.DataFrame, count: int) -> list[str]:
    # The final seeds of a smaller search's winner are no longer asked for.
    # Word edits have been corrected since these trials, so about one edited row in fifty would now differ.
    unedited = (stored.augmentation == "duplicate") | (stored.dose.fillna(0) == 0) & stored.parent.isna()
    shuffled = stored[(stored.stage != "final") & unedited].sample(frac=1, random_state=1)
    return list(shuffled.groupby("augmentation").cumcount().sort_values(kind="stable").index[:count])


def run_again(program: str, data: str, name: str, keys: list[str]) -> pandas.DataFrame:
    with tempfile.TemporaryDirectory() as folder:
        results = shutil.copytree(ROOT / "results" / name, Path(folder, name))
        stored = trials(results)
        stored.drop(keys).to_parquet(results / "trials.parquet", index=False)
        flags = ["--data-dir", data, "--results", folder, "--out", f"{folder}/reports"]
        subprocess.run([program, "run", ROOT / f"studies/{name}.toml", *flags], check=True, stdout=subprocess.DEVNULL)
        again = trials(results).loc[keys]
    assert (again.seconds != stored.seconds[keys]).all(), "a trial was not run again"
    return again


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--release")
parser.add_argument("program")
parser.add_argument("data")
parser.add_argument("studies", nargs="+")
arguments = parser.parse_args()
for name, count in (study.split(":") for study in arguments.studies):
    recorded = trials(ROOT / "results" / name)
    keys = sampled(recorded, int(count))
    expected = run_again(arguments.release, arguments.data, name, keys) if arguments.release else recorded.loc[keys]
    found = run_again(arguments.program, arguments.data, name, keys)
    columns = ["validation", "test", "steps", "train_rows"]
    pandas.testing.assert_frame_equal(found[columns], expected[columns], check_exact=True, check_dtype=False)
    scores = "the release's scores" if arguments.release else "their recorded scores"
    print(f"{name}: {len(keys)} trials gave {scores}")
