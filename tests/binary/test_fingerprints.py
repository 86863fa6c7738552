"""Pooling, Jaccard similarity and the paper's classifier, against reference implementations."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.metrics import log_loss
from sklearn.model_selection import StratifiedKFold, cross_val_predict

import sklearn_binkey as bk
from sklearn_binkey.binary._bits import pack, unpack
from sklearn_binkey.binary._intersections import count_common_bits
from sklearn_binkey.metrics import pairwise_jaccard

bit_tables = arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=140))


def compute_reference_fingerprint(frames, density=0.25):
    counts = [sum(int(frame[bit]) for frame in frames) for bit in range(len(frames[0]))]
    ranked = sorted(range(len(counts)), key=lambda bit: (-counts[bit], bit))
    selected = ranked[: max(1, round(density * len(counts)))]
    return [int(bit in selected and counts[bit] > 0) for bit in range(len(counts))]


def compute_reference_jaccard(a, b):
    union_size = sum(x or y for x, y in zip(a, b))
    return sum(x and y for x, y in zip(a, b)) / union_size if union_size else 0


@given(frames=bit_tables, density=st.floats(0.01, 1))
def test_pooling_follows_the_paper(frames, density):
    for item in (frames, sparse.csr_array(frames), sparse.coo_matrix(frames)):
        pooled = bk.FingerprintPooler(density=density).fit_transform([item])
        assert pooled[0].tolist() == compute_reference_fingerprint(frames, density)


def test_counts_and_rates_do_not_overflow():
    frames = sparse.csr_array(np.tile(np.uint8([[1, 0, 1], [1, 0, 0]]), (40000, 1)))
    assert bk.FingerprintPooler("counts").transform([frames]).tolist() == [[80000, 0, 40000]]
    assert bk.FingerprintPooler("rates").transform([frames]).tolist() == [[1, 0, 0.5]]


@given(bits=bit_tables)
def test_pack_unpack_round_trip(bits):
    np.testing.assert_array_equal(unpack(pack(bits), bits.shape[1]), bits)


@given(n_a=st.integers(1, 9), n_b=st.integers(1, 9), n_bits=st.integers(1, 1100))
def test_jaccard_follows_the_paper(n_a, n_b, n_bits):
    rng = np.random.default_rng(n_bits)
    a, b = rng.random((n_a, n_bits)) < 0.3, rng.random((n_b, n_bits)) < 0.3
    expected = [[compute_reference_jaccard(x, y) for y in b.tolist()] for x in a.tolist()]
    np.testing.assert_array_equal(pairwise_jaccard(a, b), expected)


@pytest.mark.parametrize("convert", [np.asarray, np.float32, np.asfortranarray, sparse.csr_array])
def test_jaccard_matches_scipy(rng, convert):
    a = rng.random((301, 9000)) < 0.25
    np.testing.assert_allclose(pairwise_jaccard(convert(a), n_jobs=2), 1 - cdist(a, a, "jaccard"))


def test_empty_fingerprints_have_zero_similarity():
    assert pairwise_jaccard([[0, 0]]).tolist() == [[0]]


def test_jaccard_rejects_counts_and_width_mismatch():
    with pytest.raises(ValueError, match="other than 0 and 1"):
        pairwise_jaccard([[2, 0]])
    with pytest.raises(ValueError, match="2 bits and B has 3"):
        pairwise_jaccard([[1, 0]], [[1, 0, 0]])


def test_classifier_on_counts_matches_reference(rng):
    recordings = [rng.random((rng.integers(2, 30), 50)) < 0.1 for _ in range(12)]
    labels = np.arange(12) % 3
    counts = bk.FingerprintPooler("counts").transform(recordings)
    model = bk.BinaryFingerprintClassifier().fit(counts, labels)
    classes = [compute_reference_fingerprint(np.vstack(recordings[label::3])) for label in range(3)]
    expected = [
        [compute_reference_jaccard(compute_reference_fingerprint(r), c) for c in classes]
        for r in recordings
    ]
    assert model.fingerprints_.tolist() == classes
    assert model.decision_function(counts).tolist() == expected
    assert model.predict(counts).tolist() == np.argmax(expected, axis=1).tolist()


def test_classifier_on_bits_sums_votes_and_leaves_query_unchanged(rng):
    bits = (rng.random((600, 40)) < 0.6).astype(np.uint8)
    model = bk.BinaryFingerprintClassifier().fit(bits, np.arange(600) % 2)
    assert model.fingerprints_.tolist() == [
        compute_reference_fingerprint(bits[i::2]) for i in (0, 1)
    ]
    np.testing.assert_array_equal(
        model.similarity(bits), pairwise_jaccard(bits, model.fingerprints_)
    )


def test_partial_fit_with_new_classes_equals_one_fit(rng):
    X, y = rng.poisson(2, (30, 64)), np.repeat(["sad", "angry", "surprised"], 10)
    batch, incremental = (
        bk.BinaryFingerprintClassifier().fit(X, y),
        bk.BinaryFingerprintClassifier(),
    )
    for start in range(0, 30, 7):
        incremental.partial_fit(X[start : start + 7], y[start : start + 7].tolist())
    assert incremental.classes_.tolist() == ["angry", "sad", "surprised"]
    np.testing.assert_array_equal(incremental.predict_proba(X), batch.predict_proba(X))
    with pytest.raises(ValueError, match="Mix of label"):
        incremental.partial_fit(X[:1], [3])


def test_probabilities_on_real_speech_are_calibrated_and_informative(emodb):
    pipeline = bk.make_binary_key_pipeline(random_state=0)
    folds = StratifiedKFold(3, shuffle=True, random_state=0)
    proba = cross_val_predict(pipeline, emodb.data, emodb.target, cv=folds, method="predict_proba")
    accuracy = np.mean(np.unique(emodb.target)[proba.argmax(axis=1)] == emodb.target)
    assert log_loss(emodb.target, proba) < 0.6 * np.log(7)
    assert proba.max(axis=1).mean() == pytest.approx(accuracy, abs=0.1)


@given(
    n_a=st.integers(1, 9),
    n_b=st.sampled_from([1, 2, 7, 1025, 1026, 1027, 1028]),
    n_words=st.integers(1, 9),
)
def test_intersections_match_numpy_popcount(n_a, n_b, n_words):
    words = np.random.default_rng(n_b).integers(0, 2**64, (n_a + n_b, n_words), np.uint64)
    a, b = words[:n_a], words[n_a:]
    expected = np.bitwise_count(a[:, None] & b).sum(axis=2)
    np.testing.assert_array_equal(count_common_bits(a, b), expected)
