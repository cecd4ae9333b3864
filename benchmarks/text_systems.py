"""The peer for text: TF-IDF and a linear model, in scikit-learn."""

import pickle
from functools import partial
from pathlib import Path

import pandas as pd
from trained import Trained


def tfidf(rows: pd.DataFrame, spec: dict, seconds: float, folder: Path) -> Trained:
    """Word 1-2-grams and character 1-4-grams of the joined text columns; the penalty is chosen by 3-fold search."""
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import LogisticRegression, Ridge
    from sklearn.model_selection import GridSearchCV, KFold, StratifiedKFold
    from sklearn.pipeline import make_pipeline, make_union

    def text(table: pd.DataFrame) -> list[str]:
        return [" ".join(parts) for parts in table[spec["text_columns"]].fillna("").itertuples(index=False)]

    vectoriser = partial(TfidfVectorizer, sublinear_tf=True, min_df=2)
    features = make_union(vectoriser(ngram_range=(1, 2)), vectoriser(analyzer="char", ngram_range=(1, 4)))
    scoring = {"auc": "roc_auc", "logloss": "neg_log_loss", "rmse": "neg_root_mean_squared_error"}[spec["metric"]]
    regression = spec["task"] == "regression"
    search = GridSearchCV(
        Ridge() if regression else LogisticRegression(max_iter=200),
        {"alpha": [0.3, 1, 3, 10]} if regression else {"C": [1, 3, 10, 30, 100]},
        scoring=scoring,
        cv=(KFold if regression else StratifiedKFold)(3, shuffle=True, random_state=0),
    )
    model = make_pipeline(features, search).fit(text(rows), rows[spec["target"]])

    def predict(table: pd.DataFrame) -> object:
        return (model.predict if regression else model.predict_proba)(text(table))

    return Trained(predict, lambda row: partial(predict, row), lambda: len(pickle.dumps(model)))
