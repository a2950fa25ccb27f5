"""Takes some trials out of a copy of each shipped study, runs the study, and checks that they come back the same.

Usage: python3 tests/reference/check_replay.py AUGSTUDY DATA_DIR STUDY:COUNT...
It holds on the kind of processor that made the results, which their manifests name. The arms take turns.
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pandas

ROOT = Path(__file__).parents[2]
program, data, *studies = sys.argv[1:]
for name, count in (study.split(":") for study in studies):
    with tempfile.TemporaryDirectory() as folder:
        table = shutil.copytree(ROOT / "results" / name, Path(folder, name)) / "trials.parquet"
        stored = pandas.read_parquet(table).set_index("key", drop=False)
        # The final seeds of a smaller search's winner are no longer asked for.
        # Word edits have been corrected since these trials, so about one edited row in fifty would now differ.
        unedited = (stored.augmentation == "duplicate") | (stored.dose.fillna(0) == 0) & stored.parent.isna()
        shuffled = stored[(stored.stage != "final") & unedited].sample(frac=1, random_state=1)
        taken = shuffled.groupby("augmentation").cumcount().sort_values(kind="stable").index[: int(count)]
        stored.drop(taken).to_parquet(table, index=False)
        flags = ["--data-dir", data, "--results", folder, "--out", f"{folder}/reports"]
        subprocess.run([program, "run", ROOT / f"studies/{name}.toml", *flags], check=True, stdout=subprocess.DEVNULL)
        again = pandas.read_parquet(table).set_index("key").loc[taken]
    assert (again.seconds != stored.seconds[taken]).all(), "a trial was not run again"
    columns = ["validation", "test", "steps", "train_rows"]
    pandas.testing.assert_frame_equal(again[columns], stored.loc[taken, columns], check_exact=True, check_dtype=False)
    print(f"{name}: {len(taken)} trials gave their recorded scores")
