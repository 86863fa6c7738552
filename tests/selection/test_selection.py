from functools import cache

import numpy as np
import pytest
from sklearn.datasets import make_classification
from sklearn.feature_selection import SelectKBest, SequentialFeatureSelector
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GroupKFold, StratifiedKFold, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from sklearn_binkey import FloatingFeatureSelector, gain_ratio
from sklearn_binkey._core.folds import make_folds
from sklearn_binkey.selection._criterion import Criterion
from sklearn_binkey.selection._screening import SVCScreen

X, y = make_classification(
    300, 12, n_informative=6, n_classes=4, weights=[0.4, 0.3, 0.2], random_state=1
)


def test_gain_ratio_divides_the_gain_by_the_intervals_entropy():
    labels = np.repeat([0, 1, 0], [25, 50, 25])  # a gain of 1 bit over an entropy of 1.5
    table = np.c_[np.arange(100), np.ones(100), np.arange(100) % 2]
    assert gain_ratio(table, labels) == pytest.approx([1 / 1.5, 0, 0])
    assert SelectKBest(gain_ratio, k=1).fit(table, labels).get_support().tolist() == [1, 0, 0]


def test_floating_search_finds_a_subset_that_forward_selection_misses(rng):
    a, b, c = parts = rng.normal(size=(3, 400))
    target, table = a + b + c, np.c_[a + b + c + rng.normal(size=400), parts.T]
    table = np.c_[table, rng.normal(size=(400, 2))]
    forward = SequentialFeatureSelector(LinearRegression(), n_features_to_select=3).fit(
        table, target
    )
    floating = FloatingFeatureSelector(LinearRegression(), 4, scoring="r2").fit(table, target)
    assert forward.get_support()[0]
    assert floating.subsets_[1].tolist() == [0]
    assert floating.subsets_[3].tolist() == [1, 2, 3]
    assert floating.set_params(tol=0.5).fit(table, target).subsets_[3].tolist()[0] == 0


@pytest.mark.parametrize(("scoring", "tol"), [(None, 0), ("neg_log_loss", 0), (None, 0.015)])
def test_search_matches_reference_sffs(scoring, tol):
    @cache
    def score(subset):
        scores = cross_val_score(GaussianNB(), X[:, sorted(subset)], y, scoring=scoring, cv=3)
        return round(scores.mean(), 11)

    best, current = {}, frozenset()
    while len(current) < 8:
        current = max((current | {f} for f in range(12) if f not in current), key=score)
        best[len(current)] = max(best.get(len(current), current), current, key=score)
        while len(current) > 2:
            smaller = max((current - {f} for f in sorted(current)), key=score)
            if score(smaller) <= score(best[len(smaller)]) + tol:
                break
            current = best[len(smaller)] = smaller
    actual = FloatingFeatureSelector(
        GaussianNB(), 8, StratifiedKFold(3), scoring=scoring, tol=tol
    ).fit(X, y)
    assert {size: frozenset(subset) for size, subset in actual.subsets_.items()} == best
    assert actual.scores_ == pytest.approx({size: score(subset) for size, subset in best.items()})


@pytest.mark.parametrize("scoring", ["accuracy", "balanced_accuracy"])
@pytest.mark.parametrize(
    "svc",
    [
        SVC(),
        SVC(kernel="linear", C=0.3, class_weight="balanced"),
        SVC(kernel="poly", degree=2, coef0=1, gamma="auto"),
        make_pipeline(StandardScaler(), SVC(C=5, gamma=0.2, class_weight={0: 3})),
    ],
    ids=["rbf", "linear", "poly", "scaled"],
)
def test_screening_matches_svc_scores(svc, scoring):
    table, subset, folds = X + 1, frozenset({1, 4, 7}), make_folds(3, y)
    screens = SVCScreen.build_for_folds(svc, table, y, folds, scoring)
    actual = np.array([screen.score_changes(subset, np.arange(12), None) for screen in screens]).T
    expected = [
        cross_val_score(svc, table[:, sorted(subset ^ {f})], y, cv=folds, scoring=scoring)
        for f in range(12)
    ]
    assert np.isclose(actual, expected).mean() > 0.85  # a sample on the margin can fall either way
    np.testing.assert_allclose(actual, expected, atol=0.03)


def test_features_too_large_for_float32_are_not_screened():
    screen = SVCScreen.build_for_folds(SVC(kernel="linear"), X * 1000, y, make_folds(3, y), None)[0]
    assert not screen.is_accurate_for(frozenset({0}), np.arange(1, 12))


def test_kept_scores_come_from_the_estimator_on_the_speakers_folds():
    groups = np.arange(300) % 7
    selector = FloatingFeatureSelector(SVC(), 5, GroupKFold(3), n_jobs=2).fit(X, y, groups)
    for size, subset in selector.subsets_.items():
        expected = cross_val_score(SVC(), X[:, subset], y, groups=groups, cv=GroupKFold(3))
        assert selector.scores_[size] == pytest.approx(expected.mean())


def test_subsampled_parallel_search_finds_informative_features(rng):
    table = rng.normal(size=(3000, 6))
    selector = FloatingFeatureSelector(GaussianNB(), 2, max_samples=300, n_jobs=2)
    assert selector.fit(table, table[:, 1] > table[:, 4]).subsets_[2].tolist() == [1, 4]


def test_max_candidates_limits_each_step_and_still_finds_the_signal(rng, monkeypatch):
    X, sizes, find = rng.normal(size=(200, 12)), [], Criterion.find_best_change
    monkeypatch.setattr(
        Criterion, "find_best_change", lambda *a: sizes.append(len(a[2])) or find(*a)
    )
    selector = FloatingFeatureSelector(SVC(), 6, 3, max_candidates=5).fit(X, X[:, 2] > X[:, 5])
    assert max(sizes) == 5
    assert selector.support_[[2, 5]].all()
