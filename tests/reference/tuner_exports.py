"""Has Optuna (5.1) and MLflow's command line (3.18) export a few made-up runs, to tests/reference/files."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import mlflow
import optuna

FOLDER = Path(__file__).parent / "files"
# The arm, the learning rate, the seed, the two scores, and whether the run finished.
RUNS = [
    ("none", 1e-5, 1, 0.8, 0.7, True),
    ("none", 1e-5, 2, 0.8, 0.72, True),
    ("none", 3e-5, 1, 0.99, 0.99, False),
    ("eda", 1e-5, 1, 0.8, 0.75, True),
    ("eda", 5e-5, 1, -0.02, -0.01, True),
]

study = optuna.create_study(direction="maximize")
for arm, rate, seed, validation, test, finished in RUNS:
    study.enqueue_trial({"lr": rate})
    trial = study.ask()
    trial.suggest_float("lr", 1e-5, 5e-5, log=True)
    for name, value in [("augmentation", arm), ("seed", seed), ("test_accuracy", test)]:
        trial.set_user_attr(name, value)
    trial.report(validation, 1)
    study.tell(trial, validation) if finished else study.tell(trial, state=optuna.trial.TrialState.PRUNED)
study.trials_dataframe().to_csv(FOLDER / "optuna.csv")

with tempfile.TemporaryDirectory() as folder:
    os.environ["MLFLOW_TRACKING_URI"] = f"sqlite:///{folder}/runs.db"
    client = mlflow.MlflowClient()
    experiment = client.create_experiment("runs", artifact_location="s3://bucket/runs")
    for arm, rate, seed, validation, test, finished in RUNS:
        run = client.create_run(experiment, run_name="a-run").info.run_id
        for name, value in [("augmentation", arm), ("lr", rate), ("seed", seed)]:
            client.log_param(run, name, value)
        for name, score in [("val_accuracy", validation), ("test_accuracy", test), ("val_loss", 0.5)]:
            client.log_metric(run, name, score)
        client.set_terminated(run, "FINISHED" if finished else "FAILED")
    export = ["experiments", "csv", "--experiment-id", experiment, "--filename", str(FOLDER / "mlflow.csv")]
    subprocess.run([sys.executable, "-m", "mlflow", *export], check=True)
