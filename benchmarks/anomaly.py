"""Anomaly scores against labels that training never saw, beside scikit-learn's isolation forest.

Usage: python benchmarks/anomaly.py FOLDER LABEL, for a folder with train.parquet and test.parquet.
"""

import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
from sklearn.ensemble import IsolationForest
from sklearn.metrics import roc_auc_score

import tabpilot as tp


def ours(train: pl.DataFrame, test: pl.DataFrame, seed: int) -> np.ndarray:
    with TemporaryDirectory() as folder:
        model = tp.train(train, task="anomaly", seed=seed, out=folder, quiet=True).model
    return model.predict(test)["anomaly_score"].to_numpy()


def theirs(train: pl.DataFrame, test: pl.DataFrame, seed: int) -> np.ndarray:
    return -IsolationForest(random_state=seed).fit(train.to_numpy()).score_samples(test.to_numpy())


if __name__ == "__main__":
    folder, label = Path(sys.argv[1]), sys.argv[2]
    train, test = (pl.read_parquet(folder / f"{part}.parquet") for part in ("train", "test"))
    odd = (test[label] == train[label].value_counts(sort=True)[-1, 0]).to_numpy()
    print("| System | Test AUC, mean of 5 seeds | Least | Most | Seconds a run |\n| --- | --- | --- | --- | --- |")
    for name, run in [("tabpilot", ours), ("IsolationForest", theirs)]:
        started = time.perf_counter()
        aucs = [roc_auc_score(odd, run(train.drop(label), test.drop(label), seed)) for seed in range(5)]
        seconds = (time.perf_counter() - started) / 5
        print(f"| {name} | {np.mean(aucs):.3f} | {min(aucs):.3f} | {max(aucs):.3f} | {seconds:.1f} |")
