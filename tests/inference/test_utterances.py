import csv
import json

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import soundfile
import soxr
from hypothesis import given, settings
from hypothesis import strategies as st

import sklearn_binkey as bk

RATE = 8000
TURNS = [(0, 0, 2.0), (1, 27, 4.5), (0, 6, 7.0), (1, 15, 9.5)]  # channel, clip, start
LABELS = ["anger", "sadness", "happiness", "anger"]


@pytest.fixture(scope="module")
def sides(speech):
    samples = np.zeros((13 * RATE, 2), np.float32)
    for channel, row, start in TURNS:
        clip = soxr.resample(speech.data[row].source, 16000, RATE)
        samples[round(start * RATE) :, channel][: len(clip)] = clip / clip.std() / 20
    return samples


@pytest.fixture(scope="module")
def call(sides):
    """With a ring tone, line noise, and an echo at -25 dB after 0.12 s."""
    samples = sides + np.roll(sides[:, ::-1], 960, axis=0) / 10**1.25
    samples[:RATE, 0] += np.sin(2 * np.pi * 425 * np.arange(RATE) / RATE) / 10
    return np.float32(samples + np.random.default_rng(0).normal(0, 2e-4, samples.shape))


@pytest.fixture(scope="module")
def table(fitted, call):
    return bk.predict_utterances(fitted, (call, RATE), ["agent", "=1+1 <b>"])


def test_rows_are_each_sides_own_utterances(table, fitted, call):
    assert table["channel"].tolist() == [channel for channel, _, _ in TURNS]
    np.testing.assert_allclose(table["start"], [start for _, _, start in TURNS], atol=0.25)
    assert table["label"].tolist() == LABELS
    parts = [
        bk.Recording(call, RATE, start=r.start, end=r.end, channel=r.channel)
        for r in table.itertuples()
    ]
    np.testing.assert_allclose(table[fitted.classes_], fitted.predict_proba(parts))


@pytest.mark.parametrize("gain", [1, -0.9, 0.3])
def test_duplicate_channels_and_crosstalk_count_once(fitted, sides, gain):
    mono = sides.sum(axis=1)
    found = bk.predict_utterances(fitted, (np.c_[mono, gain * mono], RATE))
    pd.testing.assert_frame_equal(found, bk.predict_utterances(fitted, (mono, RATE)))
    assert len(found) >= 3


def test_simultaneous_speech_is_kept_on_both_sides(fitted, sides):
    overlapped = np.c_[sides[:, 0], np.roll(sides[:, 1], -20000)]
    assert sorted(bk.predict_utterances(fitted, (overlapped, RATE))["channel"]) == [0, 0, 1, 1]


def test_thresholds_mark_rows_and_a_long_turn_is_split(fitted, call, speech):
    short = bk.predict_utterances(fitted, (call, RATE), min_duration=9)
    assert set(short["label"]) == {"too short"}
    assert short[fitted.classes_].isna().all(axis=None)
    assert set(bk.predict_utterances(fitted, (call, RATE), min_confidence=1)["label"]) == {
        "uncertain"
    }
    turn = np.tile(speech.data[0].source[2000:-2000], 20)
    rows = bk.predict_utterances(fitted, (turn, 16000), max_duration=6)
    durations = rows["end"] - rows["start"]
    assert durations.max() < 6.2
    assert durations.sum() == pytest.approx(len(turn) / 16000, abs=0.5)
    assert bk.predict_utterances(fitted, (np.zeros(9000), RATE)).empty


@settings(max_examples=5)
@given(st.lists(st.integers(0, 13 * RATE), max_size=12))
def test_stream_gives_the_same_rows_for_any_chunks(fitted, call, table, split_indices):
    stream = bk.UtteranceStream(fitted, RATE, ["agent", "=1+1 <b>"])
    rows = [*map(stream.push, np.split(call, sorted(split_indices))), stream.flush()]
    pd.testing.assert_frame_equal(pd.concat(rows, ignore_index=True), table)


@pytest.mark.parametrize("rate", [8000, 44100])
def test_stream_returns_each_row_within_half_a_second(fitted, call, rate):
    stream, samples, delays = bk.UtteranceStream(fitted, rate), soxr.resample(call, RATE, rate), []
    for first in range(0, len(samples), step := rate // 50):
        delays += list((first + step) / rate - stream.push(samples[first : first + step])["end"])
    assert len(delays) == 4
    assert max(delays) <= 0.5


def test_turns_from_rttm_and_from_a_table_name_the_speakers(fitted, sides, tmp_path):
    turns = pd.DataFrame(
        [(start - 0.1, start + 2.3, "ab"[c]) for c, _, start in TURNS],
        columns=["start", "end", "speaker"],
    )
    lines = [
        f"SPEAKER call 1 {t.start} 2.4 <NA> <NA> {t.speaker} <NA> <NA>\n"
        for t in turns.itertuples()
    ]
    (tmp_path / "a.rttm").write_text("".join(lines) + "SPEAKER other 1 0 99 <NA> <NA> c <NA> <NA>")
    soundfile.write(tmp_path / "call.wav", sides.sum(axis=1), RATE)
    for source in (turns, tmp_path / "a.rttm"):
        rows = bk.predict_utterances(fitted, tmp_path / "call.wav", source)
        assert (rows["speaker"].tolist(), rows["label"].tolist()) == (list("abab"), LABELS)


@pytest.mark.parametrize("speakers", [2, "auto"])
def test_two_real_voices_are_separated_without_pauses(fitted, ravdess, speakers):
    front_end = bk.MFCC(speech_only=True)
    actors = [[r for r in ravdess.data if r.speaker == name][::5] for name in ("21", "22")]
    clips = [front_end.load_waveform(r) for pair in zip(*actors) for r in pair]
    rows = bk.predict_utterances(fitted, (np.concatenate(clips), 16000), speakers)
    middles = (np.cumsum(list(map(len, clips))) - np.array(list(map(len, clips))) / 2) / 16000
    found = rows["speaker"].to_numpy()[np.searchsorted(rows["start"], middles) - 1]
    assert np.mean(found == ["speaker 1", "speaker 2"] * 12) > 0.85


def test_adaptation_uses_the_speakers_utterances_in_the_call(speech):
    model = bk.make_fingerprint_pipeline(adapt="batch", augment=False, random_state=0).fit(
        speech.data[15:], speech.target[15:]
    )
    call = np.concatenate([np.pad(r.source, 6000) for r in speech.data[:15]])
    for table in (
        bk.predict_utterances(model, (call, 16000)),
        bk.predict_timeline(model, (call, 16000), 3, 3),
    ):
        parts = [bk.Recording(call, 16000, "x", r.start, r.end) for r in table.itertuples()]
        np.testing.assert_allclose(table[model.classes_], model.predict_proba(parts))
        assert not np.allclose(table[model.classes_][:1], model.predict_proba(parts[:1]))


def test_regressor_gives_a_column_per_target(speech, call, tmp_path):
    y = pd.DataFrame({"anger": speech.target == "anger", "pitch": np.arange(60) // 15}, dtype=float)
    model = bk.make_fingerprint_pipeline(
        task="regression", augment=bk.Augmentation(2), random_state=0
    ).fit(speech.data, y)
    rows = bk.predict_utterances(model, (call, RATE))
    assert (rows["anger"] > 0.45).tolist() == [label == "anger" for label in LABELS]
    assert len(bk.plot.utterances(rows).patches) == 4
    bk.export_utterances(rows, tmp_path / "a.srt")
    assert f"channel 0: anger {rows['anger'][0]:.2f}, pitch" in (tmp_path / "a.srt").read_text()
    timeline = bk.predict_timeline(model, bk.Recording(call, RATE, channel=0))
    assert list(timeline)[4:] == ["anger", "pitch"]
    assert np.nanmax(bk.plot.timeline(timeline).collections[0].get_array()) == pytest.approx(1)
    plt.close("all")


def test_summary_and_plot_follow_the_rows(table):
    summary, own = bk.summarize_utterances(table).loc["agent"], table[table["channel"] == 0]
    durations = (own["end"] - own["start"]).to_numpy()
    row = summary.loc["anger"]
    assert row[["talk_time", "share"]].tolist() == pytest.approx(
        [durations.sum(), durations[0] / durations.sum()]
    )
    assert row["trend"] == pytest.approx(np.diff(own["anger"]).item())
    assert row["peak_start"] == own["start"].iloc[0]
    assert sorted(bar.get_x() for bar in bk.plot.utterances(table).patches) == pytest.approx(
        table["start"].tolist()
    )
    plt.close("all")


@pytest.mark.parametrize("suffix", ["csv", "tsv", "jsonl", "txt", "TextGrid"])
def test_exports_load_back(table, call, tmp_path, suffix):
    soundfile.write(tmp_path / "call.wav", call, RATE)
    bk.export_utterances(table.assign(path="call.wav"), tmp_path / f"call.{suffix}")
    corpus = bk.datasets.load_table(tmp_path / f"call.{suffix}")
    assert (corpus.target.tolist(), corpus.groups.tolist()) == (LABELS, table["speaker"].tolist())
    np.testing.assert_allclose(corpus.frame[["start", "end"]], table[["start", "end"]], atol=1e-4)


def test_names_stay_text_in_exports(table, tmp_path):
    texts = {}
    for suffix in ("csv", "jsonl", "srt", "vtt"):
        bk.export_utterances(table, tmp_path / f"a.{suffix}")
        texts[suffix] = (tmp_path / f"a.{suffix}").read_text("utf-8")
    assert list(csv.reader(texts["csv"].splitlines()))[2][1] == "'=1+1 <b>"
    assert json.loads(texts["jsonl"].splitlines()[1])["speaker"] == "=1+1 <b>"
    assert "<v =1+1 &lt;b&gt;>sadness" in texts["vtt"]
    assert "<b>" not in texts["srt"]
    assert texts["srt"].startswith(f"1\n00:00:0{table['start'][0]:.3f} --> ".replace(".", ","))


@pytest.mark.parametrize(("left", "right"), [(0, 1), (1, 2), ("L", "R"), ("A", "b"), (0.0, 1.0)])
def test_turns_are_matched_by_directory_and_by_channel(fitted, call, tmp_path, left, right):
    (tmp_path / "one").mkdir()
    soundfile.write(path := tmp_path / "one" / "call.wav", call, RATE)
    rows = [
        ("one/call.wav", "ann", left),
        ("one/call.wav", "bob", right),
        ("two/call.wav", "cy", left),
    ]
    turns = pd.DataFrame(rows, columns=["path", "speaker", "channel"]).assign(start=0, end=13)
    assert bk.predict_utterances(fitted, path, turns)["speaker"].tolist() == ["ann", "bob"] * 2


def test_summary_keeps_joined_calls_apart(table):
    joined = pd.concat([table.assign(path=name, note="text") for name in ("a", "b")])
    pd.testing.assert_frame_equal(
        bk.summarize_utterances(joined).loc["b"], bk.summarize_utterances(table)
    )
