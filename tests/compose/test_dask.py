"""Joblib's Dask back end, on a real cluster of worker processes on loopback."""

import os
import signal

import joblib
import numpy as np
import pytest
from helpers import assert_same
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV

import sklearn_binkey as bk
from sklearn_binkey.frames._cache import CACHE

distributed = pytest.importorskip("distributed", reason="needs the dask extra")
pytestmark = pytest.mark.slow
MODELS = [
    bk.make_fingerprint_pipeline(random_state=0).set_params(kbm__n_codebooks=32),
    bk.make_binary_key_pipeline(16, random_state=0).set_params(kbm__n_iter=1),
]


@pytest.fixture(scope="module")
def client():
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with (
        distributed.LocalCluster(n_workers=2, **options) as cluster,
        cluster.get_client() as client,
    ):
        yield client


def use_cluster():
    return joblib.parallel_config(backend="dask")


@pytest.mark.parametrize("model", MODELS)
def test_fit_and_predict_run_on_the_workers_and_equal_the_local_ones(client, model, files, speech):
    bk.clear_cache()
    with use_cluster():
        remote = clone(model).fit(files, speech.target)
        assert CACHE.size == 0
        proba = remote.predict_proba(files)
    assert_same(proba, clone(model).fit(files, speech.target).predict_proba(files))


@pytest.fixture
def sizes(client, monkeypatch):
    """The sizes of the client's messages to the scheduler."""
    sizes, send = [], client._send_to_scheduler

    def measure_and_send(message):
        sizes.append(sum(map(distributed.utils.nbytes, distributed.protocol.dumps(message))))
        send(message)

    monkeypatch.setattr(client, "_send_to_scheduler", measure_and_send)
    return sizes


def test_predict_does_not_send_the_training_rows(files, speech, sizes):
    model = clone(MODELS[0]).fit(files, speech.target)
    model["clf"].training_set_["words"] = words = np.ones(10**6, np.uint64)
    with use_cluster():
        labels = model.predict(files)
    assert 0 < sum(sizes) < words.nbytes
    assert model["clf"].training_set_["words"] is words
    assert_same(labels, model.predict(files))


def test_kbm_frames_are_sent_once_and_searched_on_the_workers(client, rng, sizes):
    frames = [rng.normal(size=(8000, 64)).astype("f4")]
    with distributed.get_task_stream(client) as stream, use_cluster():
        remote = bk.KBMTransformer(4, 1, n_iter=1, random_state=0).fit(frames)
    assert len(stream.data) > 10
    assert frames[0].nbytes < sum(sizes) < 1.5 * frames[0].nbytes
    assert_same(remote.means_, clone(remote).fit(frames).means_)


def test_kbm_fits_inside_tasks_that_occupy_every_worker(client, frames):
    def fit_means(seed):
        return bk.KBMTransformer(4, 1, n_iter=1, random_state=seed).fit(frames).means_

    with use_cluster():
        remote = joblib.Parallel(-1, timeout=60)(map(joblib.delayed(fit_means), range(3)))
    assert_same(remote[2], fit_means(2))


def test_a_grid_search_equals_the_local_one(client, files, speech):
    search = GridSearchCV(MODELS[0], {"kbm__n_dims": [2, 8]}, cv=2, error_score="raise")
    with use_cluster():
        remote = clone(search).fit(files, speech.target).cv_results_["mean_test_score"]
    assert_same(remote, search.fit(files, speech.target).cv_results_["mean_test_score"])


def test_the_result_is_the_same_when_a_worker_is_killed_midway(client, files, speech, tmp_path):
    mark, main = tmp_path / "killed", os.getpid()

    class WorkerKillingFrontEnd(bk.AcousticDescriptors):
        def load_waveform(self, recording):
            if os.getpid() != main and recording.path.endswith("30.wav") and not mark.exists():
                mark.touch()
                os.kill(os.getpid(), signal.SIGKILL)
            return super().load_waveform(recording)

    local = bk.fit_in_batches(clone(MODELS[0]), files, speech.target)
    with use_cluster():
        proba = (
            clone(local)
            .fit(files, speech.target)
            .set_params(frames=WorkerKillingFrontEnd())
            .predict_proba(files)
        )
        remote = bk.fit_in_batches(clone(local), files, speech.target)
    assert mark.exists()
    assert_same(proba, clone(local).fit(files, speech.target).predict_proba(files))
    np.testing.assert_array_equal(remote["clf"].bit_planes_, local["clf"].bit_planes_)
