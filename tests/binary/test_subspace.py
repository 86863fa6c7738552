import tracemalloc

import numpy as np
import pytest
from helpers import run_python
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import uniform_filter1d

from sklearn_binkey import FingerprintPooler, SubspaceKBMTransformer


def compute_reference_views(frames):
    x = np.pad(frames.astype(float), ((40, 40), (0, 0)), mode="edge")

    def compute_window_mean(n, shift=0, values=x):
        return uniform_filter1d(values, n, axis=0)[40 + shift : 40 + shift + len(frames)]

    spread = np.sqrt(
        compute_window_mean(21, values=(x - uniform_filter1d(x, 21, axis=0)) ** 2).clip(0)
    )
    deltas = [
        compute_window_mean(n, lag) - compute_window_mean(n, -lag)
        for n, lag in [(3, 1), (7, 4), (15, 10)]
    ]
    return np.hstack(
        [compute_window_mean(3), compute_window_mean(3) - frames.mean(axis=0), *deltas, spread]
    )


@given(n_frames=st.integers(1, 600), size=st.integers(1, 20), n_dims=st.integers(1, 25))
def test_frame_sets_nearest_center_in_each_codebook(n_frames, size, n_dims):
    rng = np.random.default_rng(n_frames)
    train, frames = rng.normal(5, 2, (99, 3)), rng.normal(5, 2, (n_frames, 3))
    kbm = SubspaceKBMTransformer(4, size, n_dims, random_state=0).fit([train])
    bits = kbm.transform([frames])[0].toarray().reshape(n_frames, 4, size)
    views = (compute_reference_views(frames) - kbm.mean_) / kbm.scale_
    distances = np.square(views[:, kbm.dimensions_][:, :, None] - kbm.centres_).sum(axis=3)
    assert (bits.sum(axis=2) == 1).all()
    np.testing.assert_allclose((distances * bits).sum(axis=2), distances.min(axis=2), atol=1e-3)


@pytest.mark.parametrize("n_dims", [1, 6, 9])
@given(n_frames=st.integers(1, 600), size=st.integers(1, 20), step=st.integers(1, 4))
def test_int8_frame_sets_nearest_rounded_center(n_dims, n_frames, size, step):
    rng = np.random.default_rng(n_frames)
    train, frames = rng.standard_t(2, (99, 3)), 3 * rng.standard_t(2, (n_frames, 3))
    options = {"frame_step": step, "precision": "int8", "random_state": 0}
    kbm = SubspaceKBMTransformer(4, size, n_dims, **options).fit([train])
    bits = kbm.transform([frames])[0].toarray()
    np.testing.assert_array_equal(kbm.count_hits(frames), bits.sum(axis=0))
    bits, limit = bits.reshape(-1, 4, size), {1: 63, 6: 60, 9: 49}[n_dims]
    views = (compute_reference_views(frames)[::step] - kbm.mean_) / kbm.scale_
    x, centers = (
        limit / 4 * v.clip(-4, 4) for v in (views[:, kbm.dimensions_], kbm.centres_.astype(float))
    )
    distances = np.square(x.round()[:, :, None] - centers.round()).sum(axis=3)
    excess = (distances * bits).sum(axis=2) - distances.min(axis=2)
    is_borderline = (abs(x % 1 - 0.5) < 1e-3).any(axis=2)
    assert (bits.sum(axis=2) == 1).all()
    assert (excess[~is_borderline] <= 1).all()  # half of a squared norm is rounded down


@pytest.mark.parametrize("precision", ["float32", "int8"])
def test_equal_centers_count_a_frame_once(precision):
    kbm = SubspaceKBMTransformer(3, 7, precision=precision).fit([np.ones((50, 2))])
    assert kbm.count_hits(np.ones((40, 2))).tolist() == [40, 0, 0, 0, 0, 0, 0] * 3


def test_int8_falls_back_to_float32_above_64_dimensions(rng):
    frames = rng.normal(size=(99, 20))
    models = (
        SubspaceKBMTransformer(9, 9, 65, precision=p, random_state=0) for p in ("int8", "float32")
    )
    np.testing.assert_array_equal(*(model.fit([frames]).count_hits(frames) for model in models))


@pytest.mark.slow
def test_portable_int8_kernel_gives_the_same_counts(tmp_path):
    code = """import numpy as np
from sklearn_binkey.binary._int8_codebooks import pack_int8_codebooks
rng, counts = np.random.default_rng(0), np.zeros(9 * 16, np.int32)
frames, centers = (rng.integers(-4, 5, shape).astype("f4") for shape in ((96, 8), (9, 16, 6)))
mean, scale = np.zeros(8, "f4"), np.ones(8, "f4")
books = pack_int8_codebooks(rng.integers(0, 8, (9, 6)), centers, mean, scale)
books.assign_frames(frames, 90, counts, np.empty((0, 9), np.int32))
print(counts.sum(), counts.tolist())"""
    portable = run_python(code, NUMBA_CPU_NAME="generic", NUMBA_CACHE_DIR=str(tmp_path))
    assert portable.startswith("810 ")
    assert portable == run_python(code)


def test_centers_are_standardized_training_frames(rng):
    frames = rng.normal(1e6, 50, (300, 4)).astype(np.float32)
    kbm = SubspaceKBMTransformer(5, 8, 3, random_state=0).fit([frames])
    views = compute_reference_views(frames)
    np.testing.assert_allclose(kbm.scale_, views.std(axis=0), rtol=1e-2)
    views = (views - views.mean(axis=0)) / views.std(axis=0)
    for dimensions, centers in zip(kbm.dimensions_, kbm.centres_):
        assert abs(views[:, None, dimensions] - centers).max(axis=2).min(axis=0).max() < 0.02


def test_dimensions_are_drawn_by_weight_and_never_when_constant(rng):
    frames = np.c_[rng.normal(size=(99, 3)), np.ones(99)]
    kbm = SubspaceKBMTransformer(4000, 2, 1, feature_weights=[3, 1, 0, 1], random_state=0)
    fractions = np.bincount(kbm.fit([frames]).dimensions_.ravel() % 4, minlength=4) / 4000
    assert fractions == pytest.approx([0.75, 0.25, 0, 0], abs=0.02)
    with pytest.raises(ValueError, match="3 weights"):
        kbm.fit([frames[:, :3]])


def test_too_few_frames_error_reports_max_components(rng):
    with pytest.raises(ValueError, match="n_components=30 at most"):
        SubspaceKBMTransformer().fit([rng.normal(size=(30, 3))])


@pytest.mark.parametrize("rule", ["top", "median", "counts", "rates"])
def test_lazy_pooling_matches_eager_pooling(frames, rule):
    lazy = SubspaceKBMTransformer(9, 10, random_state=0, n_jobs=2).fit_transform(frames)
    pooler = FingerprintPooler(rule)
    np.testing.assert_array_equal(pooler.fit_transform(lazy), pooler.fit_transform(list(lazy)))


def test_pooling_does_not_materialize_binary_frames(rng):
    frames = [rng.normal(size=(50_000, 4)).astype(np.float32)]
    kbm = SubspaceKBMTransformer(random_state=0).fit(frames)
    FingerprintPooler().transform(kbm.transform([frames[0][:9]]))
    tracemalloc.start()
    FingerprintPooler().transform(kbm.transform(frames))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50_000 * 256 / 4


@pytest.mark.parametrize("n", [7, 8, 2100])
def test_the_median_rule_uses_the_training_medians(rng, n):
    train, test = (
        [rng.random((50, 12)) < np.linspace(0, 0.9, 12) for _ in range(k)] for k in (n, 5)
    )
    pooler = FingerprintPooler("median")
    np.testing.assert_array_equal(pooler.fit_transform(train), pooler.transform(train))
    medians = np.median(np.mean(train, axis=1), axis=0)
    np.testing.assert_allclose(pooler.thresholds_, medians, atol=1e-6 if n < 2048 else 0.021)
    np.testing.assert_array_equal(
        pooler.transform(test), np.mean(test, axis=1, dtype="f4") > pooler.thresholds_
    )
