"""Writes notebooks/optuna.csv: the measured trials of results/sst2-protocol, as Optuna exports a study."""

from pathlib import Path

import optuna
import pyarrow.parquet

ROOT = Path(__file__).parents[1]
RANGES = {
    "learning_rate": optuna.distributions.FloatDistribution(1e-5, 1e-2, log=True),
    "dropout": optuna.distributions.FloatDistribution(0, 1),
    "epochs": optuna.distributions.IntDistribution(1, 100),
    "dose": optuna.distributions.FloatDistribution(0, 2),
}

study = optuna.create_study(direction="maximize")
for trial in pyarrow.parquet.read_table(ROOT / "results/sst2-protocol/trials.parquet").to_pylist():
    settings = {name: trial[name] for name in RANGES}
    facts = {"augmentation": trial["augmentation"], "seed": trial["seed"], "test_acc": round(trial["test"] / 100, 3)}
    value = round(trial["validation"] / 100, 3)
    study.add_trial(optuna.trial.create_trial(params=settings, distributions=RANGES, user_attrs=facts, value=value))
study.trials_dataframe(attrs=("number", "value", "params", "user_attrs", "state")).to_csv(ROOT / "notebooks/optuna.csv")
