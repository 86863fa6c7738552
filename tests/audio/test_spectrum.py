import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sklearn_binkey._core.jit import kernel
from sklearn_binkey.audio._spectrum import cut_frames, make_fft_plan, real_fft


@kernel
def call_cut_frames(waveform, start, hop, samples):
    cut_frames(waveform, start, hop, samples)


@kernel
def call_real_fft(scratch, plan, out):
    real_fft(scratch, plan, out, np.bool_(True))


@given(st.integers(1, 400), st.integers(-80, 400), st.integers(1, 20), st.integers(1, 50))
def test_frames_are_cut_from_the_zero_padded_waveform(n_samples, start, hop, length):
    waveform, samples = np.arange(1, n_samples + 1, dtype="f4"), np.full((length, 16), -1, "f4")
    call_cut_frames(waveform, start, hop, samples)
    indices = 999 + start + np.arange(length)[:, None] + hop * np.arange(16)
    np.testing.assert_array_equal(samples, np.pad(waveform, 999)[indices])


@pytest.mark.parametrize("size", 2 ** np.arange(3, 14))
def test_power_spectrum_matches_numpy(rng, size):
    samples, power = rng.standard_normal((size, 16), "f4"), np.empty((size // 2 + 1, 16), "f4")
    call_real_fft(samples.copy(), make_fft_plan(int(size)), power)
    expected = abs(np.fft.rfft(samples.astype(float), axis=0)) ** 2
    np.testing.assert_allclose(power, expected, atol=1e-5 * size)
