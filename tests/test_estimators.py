import numpy as np
import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

import tabpilot as tp
from tabpilot.data.example import loans

QUICK = {"accuracy": 1, "n_jobs": 1, "models": ("lightgbm",), "transformers": ()}


def cannot_hold(estimator):
    return {"check_sample_weight_equivalence_on_dense_data": "Repeating rows changes the folds; a weight does not."}


@parametrize_with_checks([tp.AutoClassifier(**QUICK), tp.AutoRegressor(**QUICK)], expected_failed_checks=cannot_hold)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_a_frame_with_categories_and_dates_is_taken_as_it_is_and_no_folder_is_left(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame = loans(800).to_pandas()
    x, y = frame.drop(columns="default"), frame["default"]
    estimator = tp.AutoClassifier(accuracy=1, n_jobs=1, threshold=0.2, positive_class="yes").fit(x, y)
    assert estimator.classes_.tolist() == ["no", "yes"] and estimator.score_.value > 0.7
    np.testing.assert_array_equal(estimator.predict(x) == "yes", estimator.predict_proba(x)[:, 1] >= 0.2)
    assert not list(tmp_path.iterdir())


def test_a_misspelt_setting_is_refused():
    with pytest.raises(tp.TabpilotError, match="Did you mean 'accuracy'"):
        tp.AutoRegressor(acuracy=3)
