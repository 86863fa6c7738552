"""Edge-case audio in all front ends, and their cache."""

import os
import tracemalloc

import numpy as np
import pytest
import soundfile
import soxr
from sklearn.base import clone

import sklearn_binkey as bk
from sklearn_binkey.frames import _base
from sklearn_binkey.frames._cache import Cache

FRONT_ENDS = [
    bk.MFCC(input_rate=16000),
    bk.AcousticDescriptors(input_rate=16000),
    bk.AcousticDescriptors("emobase", input_rate=16000),
    bk.ProsodicFeatures(input_rate=16000),
]
NOISE = np.random.default_rng(0).normal(size=16000)
EDGE_CASES = {
    "one frame": lambda w: w[3000:3400],
    "three frames": lambda w: w[3000:3700],
    "whispered": lambda w: 0.05 * NOISE * np.hanning(16000),
    "clipped": lambda w: np.clip(100 * w, -1, 1),
    "digital silence inside": lambda w: np.r_[w, np.zeros(16000), w],
    "telephone": lambda w: bk.Recording(soxr.resample(w, 16000, 8000), 8000),
    "steady tone": lambda w: np.sin(np.arange(16000) * 2 * np.pi / 80),
    "32-bit values as floats": lambda w: w * 2.0**31,
}


@pytest.fixture(params=FRONT_ENDS, ids=repr)
def front_end(request):
    return clone(request.param)


@pytest.mark.parametrize("kind", EDGE_CASES)
def test_edge_case_audio_gives_finite_features(front_end, wave, kind):
    features = front_end.transform([EDGE_CASES[kind](wave)])[0]
    assert features.size
    assert np.isfinite(features).all()


@pytest.mark.parametrize(
    ("samples", "cause"),
    [
        (np.zeros(0), "no samples"),
        (NOISE[:399], "less than one frame"),
        (np.zeros(16000), "only silence"),
        (np.full(16000, 0.3), "only silence"),
        (np.round(NOISE / 2).astype(np.int16), "only silence"),
        (NOISE / 1000, "only silence"),
        (np.r_[NOISE, np.nan], "NaN"),
        (np.r_[NOISE, np.inf], "infinity"),
        (NOISE * 1e30, "too large"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_invalid_audio_error_reports_item_index(front_end, wave, samples, cause):
    with pytest.raises(ValueError, match=f"Item 1 of X .*{cause}"):
        front_end.transform([wave, samples])


def test_quiet_speech_without_pauses_is_not_silence(front_end):
    time = np.arange(12000) / 16000
    syllables = (time * 120 % 1 - 0.5) * np.clip(4 * abs(np.sin(4 * np.pi * time)) ** 3, 0.05, 1)
    loud, quiet = front_end.transform([syllables, syllables / 200])
    np.testing.assert_allclose(quiet.mean(axis=0), loud.mean(axis=0), rtol=0.01, atol=0.01)


def test_integers_and_floats_give_the_same_features(front_end, wave):
    integers = np.round(wave * 32768).astype(np.int16)
    first, *others = front_end.transform([integers, integers / 32768, integers.astype(int)])
    for other in others:
        np.testing.assert_array_equal(first, other)


def test_features_are_invariant_to_gain_and_padding(front_end, wave):
    plain, quiet, padded = front_end.transform([wave, wave / 8, np.pad(wave, 16007)])
    np.testing.assert_array_equal(plain, quiet)
    np.testing.assert_array_equal(plain, padded)


def test_long_file_peak_memory_is_bounded_by_mono_samples_and_frames(tmp_path, wave):
    minute = np.resize(soxr.resample(wave, 16000, 48000), 48000 * 60)
    with soundfile.SoundFile(tmp_path / "long.wav", "w", 48000, 2) as file:
        for _ in range(10):
            file.write(np.c_[minute, minute])
    bk.MFCC(input_rate=16000).transform([wave])
    tracemalloc.start()
    frames = bk.MFCC(cache=False, input_rate=16000).transform([tmp_path / "long.wav"])[0]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(frames) == pytest.approx(60000, abs=20)
    assert peak < 1.2 * 600 * 16000 * 4 + frames.nbytes + 40e6


def test_cache_is_shared_by_clones_and_keyed_on_parameters(wave, monkeypatch):
    loads, load = [], _base.load_waveform
    monkeypatch.setattr(_base, "load_waveform", lambda *a, **k: loads.append(1) or load(*a, **k))
    bk.clear_cache()
    bk.MFCC(input_rate=16000).transform([wave])
    bk.MFCC(n_jobs=2, input_rate=16000).transform([wave.copy()])
    assert len(loads) == 1
    bk.MFCC(subtract_mean=False, input_rate=16000).transform([wave])
    bk.MFCC(cache=False, input_rate=16000).transform([wave])
    assert len(loads) == 3


@pytest.mark.parametrize("start", [None, 0.1])
def test_rewritten_file_with_same_size_and_mtime_invalidates_cache(tmp_path, wave, start):
    path = tmp_path / "a.wav"
    X = [bk.Recording(path, start=start)]
    soundfile.write(path, wave, 16000)
    original_stat = path.stat()
    bk.MFCC(input_rate=16000).transform(X)
    soundfile.write(path, wave[::-1], 16000)
    os.utime(path, ns=(original_stat.st_atime_ns, original_stat.st_mtime_ns))
    np.testing.assert_array_equal(
        bk.MFCC(input_rate=16000).transform(X), bk.MFCC(cache=False, input_rate=16000).transform(X)
    )


def test_mutating_output_does_not_affect_cache(wave):
    bk.clear_cache()
    for _ in range(3):
        frames = bk.MFCC(input_rate=16000).transform([wave])[0]
        assert frames.any()
        frames[:] = 0


def test_cache_evicts_least_recently_used():
    cache = Cache(45_000)
    for key in range(9):
        cache.put(key, np.zeros(10_000, np.uint8))
        cache.get(0)
    assert [key for key in range(9) if cache.get(key) is not None] == [0, 6, 7, 8]


@pytest.mark.parametrize("cache", [True, False])
def test_original_is_loaded_once_for_all_its_copies(speech, monkeypatch, cache):
    items = bk.Augmentation().augment_items(speech.data[:3], None, 16000).items
    expected = [bk.MFCC(cache=False).transform([item])[0] for item in items]
    loads, load = [], _base.load_waveform
    monkeypatch.setattr(_base, "load_waveform", lambda *a, **k: loads.append(1) or load(*a, **k))
    bk.clear_cache()
    actual = bk.MFCC(cache=cache).transform(items)
    assert len(loads) == 3
    np.testing.assert_array_equal(np.vstack(actual), np.vstack(expected))


def test_overridden_load_waveform_also_applies_to_copies(speech):
    class OneSecondMFCC(bk.MFCC):
        def load_waveform(self, recording):
            return np.resize(super().load_waveform(recording), 16000)

    items = bk.Augmentation().augment_items(speech.data[:1], None, 16000).items
    assert [len(frames) for frames in OneSecondMFCC().transform(items)] == [99] * 5


@pytest.mark.parametrize("front_end", [bk.MFCC(), bk.AcousticDescriptors()], ids=repr)
def test_compute_frames_takes_float64_and_strided_waveforms(front_end, wave):
    expected = front_end.compute_frames(wave.astype("f4"))
    np.testing.assert_array_equal(
        front_end.compute_frames(wave.astype("f8").repeat(2)[::2]), expected
    )
