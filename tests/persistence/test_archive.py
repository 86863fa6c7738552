import json
import sys
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from helpers import run_python
from saved.probes import compute_scores, get_probes
from sklearn.base import clone

import sklearn_binkey as bk
from sklearn_binkey.persistence._container import read_container, write_container
from sklearn_binkey.persistence._versioning import FORMAT_VERSION

SAVED = Path(__file__).parents[1] / "saved"
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")


@pytest.mark.parametrize(
    "stem",
    [
        "binary_key",
        "fingerprint",
        "fingerprint_enrolled",
        "augmented",
        "index",
        "fingerprint_whisper",
    ],
)
def test_format_1_model_converts(stem, tmp_path):
    model = joblib.load(SAVED / "format1" / f"{stem}.joblib")[0]
    bk.save_model(model, tmp_path / "a.binkey", include_speakers=True)
    loaded, probes = bk.load_model(tmp_path / "a.binkey"), get_probes(model)
    np.testing.assert_array_equal(compute_scores(loaded, probes), compute_scores(model, probes))


def test_regressor_and_index_keep_their_names_and_can_grow(speech, tmp_path):
    y = pd.DataFrame({"anger": speech.target == "anger"}, dtype=float)
    model = (
        bk.make_fingerprint_pipeline(task="regression", augment=False)
        .set_params(kbm__n_codebooks=8)
        .fit(speech.data, y)
    )
    index = bk.FingerprintIndex(encoder=model).add(speech.data[:3], ["a", ("b", 2), Path("c")])
    for value in (model, index):
        bk.save_model(value, tmp_path / type(value).__name__)
    loaded, loaded_index = (
        bk.load_model(tmp_path / type(value).__name__) for value in (model, index)
    )
    np.testing.assert_array_equal(
        *(m.partial_fit(speech.data[:9], y[:9]).predict(speech.data) for m in (model, loaded))
    )
    assert clone(loaded).get_params().keys() == model.get_params().keys()
    assert loaded_index.add(speech.data[3:4]).search(speech.data[:4], 1)[1].ravel().tolist() == [
        "a",
        ("b", 2),
        "c",
        3,
    ]


def test_names_of_speakers_and_local_paths_are_left_out(speech, files, tmp_path):
    augmentation = bk.Augmentation(1, noise=[files[0].path])
    model = bk.make_fingerprint_pipeline(adapt="enrolled", augment=augmentation)
    model.set_params(
        speaker__transformer__kbm__n_codebooks=4,
        speaker__transformer__frames__cache=tmp_path / "frames",
    )
    model.fit(speech.data[:20], speech.target[:20])
    for include_speakers in (False, True):
        bk.save_model(model, tmp_path / "a.binkey", include_speakers=include_speakers)
        content = (tmp_path / "a.binkey").read_bytes()
        assert (b'"s01"' in content) == include_speakers
        assert str(tmp_path).encode() not in content
        assert (
            len(bk.load_model(tmp_path / "a.binkey")["speaker"].speakers_) == 2 * include_speakers
        )


def test_other_estimators_are_refused_by_name_and_the_old_file_stays(fitted, tmp_path):
    bk.save_model(fitted, path := tmp_path / "a.binkey")
    with pytest.raises(TypeError, match="cannot store a Functionals"):
        bk.save_model(bk.make_svc_baseline(), path)
    assert bk.load_model(path).classes_.tolist() == fitted.classes_.tolist()
    assert list(tmp_path.iterdir()) == [path]
    with pytest.raises(ValueError, match=r"not a \.binkey archive"):
        bk.load_model(SAVED / "format1" / "fingerprint.joblib")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"FingerprintPooler"', '"Recording"', "not an estimator"),
        ('"density"', '"transform"', "unknown attribute"),
        ('"n_features_in_": 65', '"n_features_in_": 64', "mean_ has the wrong"),
        (f'"SpeechPipeline", {FORMAT_VERSION}', '"SpeechPipeline", 99', "Upgrade sklearn-binkey"),
    ],
)
def test_altered_manifest_is_refused(fitted, tmp_path, old, new, message):
    bk.save_model(fitted, path := tmp_path / "a.binkey")
    content, arrays = read_container(path)
    write_container(path, json.loads(json.dumps(content).replace(old, new)), arrays)
    with pytest.raises(ValueError, match=message):
        bk.load_model(path)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="limits the process's memory")
def test_fuzzed_archives_are_refused_or_run_within_limits(tmp_path):
    code = Path(__file__).with_name("fuzz_archive.py").read_text()
    refused, usable = map(int, run_python(code, SAVED / "format1", tmp_path / "a.binkey").split())
    assert refused > 800
    assert usable > 100
