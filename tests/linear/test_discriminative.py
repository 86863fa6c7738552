import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import Ridge
from sklearn.metrics import log_loss, recall_score

from sklearn_binkey import DiscriminativeFingerprintClassifier as Classifier
from sklearn_binkey.binary._bits import pack
from sklearn_binkey.linear import _ridge
from sklearn_binkey.linear._products import BitMatrix, from_lanes, to_lanes
from sklearn_binkey.linear._ridge import BlockRidge, ExactRidge, GramBlockRidge


def make_noisy_prototypes(rng, y, n_bits=400, strength=0.25):
    prototypes = np.random.default_rng(1).normal(size=(y.max() + 1, n_bits))
    return (strength * prototypes[y] + rng.normal(size=(len(y), n_bits)) > 0).astype(np.uint8)


@given(n_rows=st.integers(1, 40), n_words=st.integers(1, 3), n_columns=st.integers(1, 40))
def test_packed_products_match_numpy(n_rows, n_words, n_columns):
    rng = np.random.default_rng(n_rows)
    bits = rng.random((n_rows, 64 * n_words)) < 0.5
    right, left = rng.normal(size=(64 * n_words, n_columns)), rng.normal(size=(n_rows, n_columns))
    matrix, lanes = BitMatrix(pack(bits)), to_lanes(right)
    np.testing.assert_allclose(matrix.multiply(lanes, n_columns), bits @ right, atol=1e-4)
    matrix.add_transposed_product(left, lanes)
    np.testing.assert_allclose(from_lanes(lanes, n_columns), right + bits.T @ left, atol=1e-4)


@pytest.mark.parametrize(
    ("solver", "tolerance"), [(ExactRidge, 1e-3), (GramBlockRidge, 0.06), (BlockRidge, 0.06)]
)
def test_solvers_match_scikit_learn_ridge(rng, solver, tolerance):
    y, weights, folds = np.arange(1500) % 3, rng.uniform(0.5, 2, 1500), np.arange(1500) % 5
    X, targets = make_noisy_prototypes(rng, y, 2048), np.eye(3)[y]
    ridge = solver(pack(X), targets, weights, folds)
    reference = Ridge(alpha=0.3 * ridge.variance)
    rows, scores = ridge.predict_held_out(0.3)
    reference.fit(X[folds > 0].astype(float), targets[folds > 0], weights[folds > 0])
    expected = reference.predict(X[rows]) - np.average(targets, 0, weights)
    assert abs(scores - expected)[folds[rows] == 0].max() < tolerance
    coef = reference.fit(X.astype(float), targets, weights).coef_.T
    assert np.linalg.norm(ridge.compute_coefficients(0.3) - coef) < tolerance * np.linalg.norm(coef)


@pytest.mark.parametrize("weight_bits", [1, 4, 8])
def test_popcount_scores_match_stored_weights(rng, weight_bits):
    y = np.arange(300) % 4
    X, test = make_noisy_prototypes(rng, y), make_noisy_prototypes(rng, y)
    model = Classifier(weight_bits).fit(X, y)
    np.testing.assert_allclose(
        model.decision_function(test), test @ model.coef_.T + model.intercept_, atol=1e-9
    )
    assert model.bit_planes_.shape == (4, weight_bits, 7)
    assert len(np.unique(model.coef_[0])) <= 2**weight_bits
    assert model.score(test, y) > 0.9


def test_balanced_weights_preserve_minority_recall(rng):
    y, balanced = np.repeat([0, 1], [400, 25]), np.arange(2000) % 2
    X, test = (make_noisy_prototypes(rng, labels, 2000, 0.09) for labels in (y, balanced))
    common, rare = recall_score(balanced, Classifier().fit(X, y).predict(test), average=None)
    assert min(common, rare) > 0.65
    assert (
        recall_score(balanced, Classifier(class_weight=None).fit(X, y).predict(test)) < rare - 0.2
    )


def test_groups_calibrate_for_new_speakers(rng):
    def make_corpus(n_speakers):  # with a random offset per speaker and class
        speakers, y = np.divmod(np.repeat(np.arange(3 * n_speakers), 10), 3)
        speaker_offsets = rng.normal(size=(3 * n_speakers, 500))[3 * speakers + y]
        class_means = np.random.default_rng(1).normal(size=(3, 500))[y]
        return (
            0.15 * class_means + speaker_offsets + rng.normal(size=speaker_offsets.shape) > 0,
            y,
            speakers,
        )

    (X, y, speakers), (test, labels, _) = make_corpus(12), make_corpus(100)
    with_groups, without_groups = Classifier().fit(X, y, speakers), Classifier().fit(X, y)
    confidence = with_groups.predict_proba(test).max(axis=1).mean()
    assert confidence == pytest.approx(with_groups.score(test, labels), abs=0.1)
    assert log_loss(labels, with_groups.predict_proba(test)) < log_loss(
        labels, without_groups.predict_proba(test)
    )


def test_noisier_data_gets_a_larger_penalty(rng):
    y = np.arange(500) % 2
    X = rng.random((500, 300)) < 0.5
    exact = Classifier().fit(X, X[:, :3].sum(axis=1) > 1)
    assert Classifier().fit(make_noisy_prototypes(rng, y, 300, 0.1), y).alpha_ > exact.alpha_
    assert Classifier(alpha=7).fit(X, y).alpha_ == 7


def test_fit_accepts_classes_confined_to_one_group(rng):
    y = np.arange(200) % 4
    X, test = (
        make_noisy_prototypes(rng, y, strength=0.5),
        make_noisy_prototypes(rng, y, strength=0.5),
    )
    for groups in (y, np.where(y == 3, 0, np.arange(200) // 40)):
        assert Classifier().fit(X, y, groups).score(test, y) > 0.95


def test_real_values_are_binarized_at_training_medians(rng):
    X = rng.lognormal(size=(200, 50))
    y, bits = X[:, 0] > 1, np.median(X, axis=0) < X
    on_bits = Classifier().fit(bits, y)
    np.testing.assert_array_equal(
        Classifier().fit(X, y).predict_proba(X), on_bits.predict_proba(bits)
    )
    with pytest.raises(ValueError, match="other than 0 and 1"):
        on_bits.predict(X)


def test_large_fit_avoids_full_gram_matrix(rng):
    y = np.arange(30_000) % 3
    X = make_noisy_prototypes(rng, y, 512)
    tracemalloc.start()
    model = Classifier().fit(X, y, np.arange(30_000) // 300)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 30_000**2 / 3
    assert model.score(make_noisy_prototypes(rng, y[:999], 512), y[:999]) > 0.97


def test_block_solver_calibration_matches_exact_with_few_speakers(rng, monkeypatch):
    speakers, y = np.divmod(np.repeat(np.arange(6 * 50), 40), 6)
    class_means, speaker_offsets = rng.normal(size=(6, 500)), rng.normal(size=(6 * 50, 500))
    X = (
        0.2 * class_means[y] + speaker_offsets[6 * speakers + y] + rng.normal(size=(len(y), 500))
        > 0
    )
    is_train, losses = speakers < 8, []
    for max_exact_rows in (2000, 100):
        monkeypatch.setattr(_ridge, "MAX_EXACT_ROWS", max_exact_rows)
        model = Classifier(alpha=3).fit(X[is_train], y[is_train], speakers[is_train])
        losses.append(log_loss(y[~is_train], model.predict_proba(X[~is_train])))
    assert losses[1] < losses[0] + 0.05
