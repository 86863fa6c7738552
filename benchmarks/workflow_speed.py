"""Speed and memory of timelines, streams, the index, training in batches and Dask."""

import resource
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import soundfile
from _harness import (
    describe_machine,
    measure_peak_megabytes,
    measure_seconds,
    parse_job_names,
    print_comparison,
)
from _peers import load_corpus, make_archive
from threadpoolctl import threadpool_limits

import sklearn_binkey as bk


def fit_emodb_model() -> bk.SpeechPipeline:
    data = load_corpus("emodb")
    return bk.make_fingerprint_pipeline(random_state=0).fit(data.data, data.target)


def write_hour(path: Path) -> None:
    """emoDB end to end, with a pause of 5 s after every tenth clip, in faint noise."""
    data, rng = load_corpus("emodb").data, np.random.default_rng(0)
    with soundfile.SoundFile(path, "w", 16000, 1) as file:
        for i in range(10**6):
            wave = np.pad(soundfile.read(data[i % 535].path)[0], (0, 80000 * (i % 10 == 0)))
            file.write((0.9 * wave + rng.normal(0, 5e-4, len(wave)))[: 3600 * 16000 - file.frames])
            if file.frames == 3600 * 16000:
                return


def run_timeline(model: bk.SpeechPipeline, path: Path) -> tuple[float, pd.DataFrame]:
    bk.StreamingPredictor(model, rate=16000)  # loads the kernels
    start = time.perf_counter()
    table = bk.predict_timeline(model, path)
    return time.perf_counter() - start, table


def run_stream(model: bk.SpeechPipeline, path: Path) -> tuple[list[float], list[float]]:
    stream, latencies, peaks = bk.StreamingPredictor(model, rate=16000), [], []
    for chunk in soundfile.blocks(path, 320, dtype="int16"):
        start = time.perf_counter()
        if len(stream.push(chunk)):
            latencies.append(time.perf_counter() - start)
            peaks.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000)
    return latencies, peaks


def hour() -> None:
    model = fit_emodb_model()
    with tempfile.TemporaryDirectory() as directory:
        write_hour(path := Path(directory, "hour.wav"))
        megabytes, (elapsed, table) = measure_peak_megabytes(run_timeline, model, path)
        spoken = table[~table["silent"]]
        windows = [bk.Recording(path, start=s, end=e) for s, e in spoken[["start", "end"]].values]
        same = np.mean(model.predict(windows) == spoken["label"])
        print(f"timeline: {3600 / elapsed:.0f}x real time, {megabytes:.0f} MB")
        print(f"  {same:.1%} of the {len(spoken)} windows with speech have predict's label")
        latencies, peaks = measure_peak_megabytes(run_stream, model, path)[1]
    median, high, worst = 1000 * np.percentile(latencies, [50, 99, 100])
    print(f"stream: a row in {median:.1f} ms, 99% in {high:.1f}, all in {worst:.1f}")
    print(f"  {peaks[60]:.0f} MB after a minute, {peaks[-1]:.0f} MB after an hour")


def index() -> None:
    import faiss

    rng, ours, peer = (
        np.random.default_rng(0),
        bk.FingerprintIndex("hamming"),
        faiss.IndexBinaryFlat(16384),
    )
    by_jaccard = bk.FingerprintIndex()
    for _ in range(20):
        packed = rng.integers(0, 256, (10000, 2048), np.uint8)
        peer.add(packed)
        ours.add(np.unpackbits(packed, axis=1))
        by_jaccard.add(np.unpackbits(packed, axis=1))
    packed = rng.integers(0, 256, (100, 2048), np.uint8)
    queries = np.unpackbits(packed, axis=1)
    exact = np.array_equal((1 - ours.search(queries)[0]) * 16384, peer.search(packed, 10)[0])
    print(f"200,000 random fingerprints; the same distances as faiss: {exact}")
    for n, search in ((100, ours), (100, by_jaccard), (1, ours)):
        times = (
            measure_seconds(lambda f=f, q=q[:n]: f.search(q, 10))
            for f, q in ((search, queries), (peer, packed))
        )
        print_comparison(
            f"{n} queries, {search.metric}", next(times), "faiss.IndexBinaryFlat", next(times)
        )


def fit_archive(hours: float) -> float:
    X, y = make_archive(hours)
    model = bk.make_fingerprint_pipeline(random_state=0)
    return measure_seconds(lambda: bk.fit_in_batches(model, X, y), 1, warm_up=False)


def hours() -> None:
    for amount in (12.5, 50):
        megabytes, elapsed = measure_peak_megabytes(fit_archive, amount)
        print(f"fit_in_batches, {amount} hours: {elapsed:.0f} s, {megabytes:.0f} MB", flush=True)


def predict_adapted(n_clips: int) -> None:
    data, (X, _) = load_corpus("emodb"), make_archive(n_clips * 1487 / 535 / 3600)
    model = bk.make_fingerprint_pipeline(adapt="batch", augment=False)
    model.set_params(speaker__transformer__frames__cache=False).fit(
        data.data[::8], data.target[::8]
    )
    model.predict([replace(r, speaker=(r.speaker, i // 535)) for i, r in enumerate(X)])


def adapt() -> None:
    for n_clips in (300, 3000):
        megabytes = measure_peak_megabytes(predict_adapted, n_clips)[0]
        print(f"predict with adapt, {n_clips} clips, about 50 per speaker: {megabytes:.0f} MB")


def dask() -> None:
    from distributed import LocalCluster

    model, (X, y), times = fit_emodb_model().set_params(frames__cache=False), make_archive(3), []
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    jobs = {
        "predict, 3 hours": lambda: model.predict(X),
        "fit_in_batches, 3 hours": lambda: bk.fit_in_batches(bk.make_fingerprint_pipeline(), X, y),
    }
    for n_workers in (1, 2):
        with (
            LocalCluster(n_workers=n_workers, **options) as cluster,
            cluster.get_client(),
            # Two jobs in both runs, as joblib would keep a single one in this process.
            joblib.parallel_config(backend="dask", n_jobs=2),
        ):
            model.predict(X[:600])
            times.append([measure_seconds(job, 1, warm_up=False) for job in jobs.values()])
    for name, one, two in zip(jobs, *times):
        print_comparison(f"{name}, two workers", two, "one worker", one)


JOBS = {job.__name__: job for job in (hour, index, adapt, hours, dask)}

if __name__ == "__main__":
    import faiss  # noqa: F401  (loaded now, so that its threads are limited)

    names = parse_job_names(__doc__, JOBS)
    describe_machine()
    with threadpool_limits(1):
        for name in names:
            JOBS[name]()
