"""Speed and size of the recommended recipe at one thread, against openSMILE's ComParE."""

import io
import time
from functools import partial

import joblib
import numpy as np
import soundfile
from _harness import (
    describe_machine,
    measure_peak_megabytes,
    measure_seconds,
    parse_job_names,
    print_comparison,
)
from _peers import load_corpus, make_archive, make_smile
from sklearn.model_selection import cross_val_score
from threadpoolctl import threadpool_limits

import sklearn_binkey as bk


def emodb() -> None:
    data, extractor = load_corpus("emodb"), make_smile("ComParE_2016")
    paths = data.frame["path"].tolist()
    model = bk.make_fingerprint_pipeline(random_state=0).fit(data.data, data.target)

    def extract(files: list[str]) -> list[np.ndarray]:
        return [extractor(*soundfile.read(path, dtype="float32")) for path in files]

    def make_uncached(job, *args, **options):
        return lambda: (bk.clear_cache(), job(*args, **options))

    peer = measure_seconds(lambda: extract(paths), 1, warm_up=False)
    print_comparison(
        "files to predictions",
        measure_seconds(make_uncached(model.predict, paths)),
        "ComParE",
        peer,
    )
    validate = make_uncached(cross_val_score, model, data.data, data.target, cv=data.folds)
    print_comparison(
        "cross_val_score by speaker",
        measure_seconds(validate, 1, warm_up=False),
        "ComParE, once",
        peer,
    )
    clip = paths[np.argmin([abs(soundfile.info(path).duration - 3) for path in paths])]
    ours = measure_seconds(make_uncached(model.predict, [clip]), 30)
    print_comparison("one 3 s clip", ours, "ComParE", measure_seconds(lambda: extract([clip]), 30))
    joblib.dump(model, file := io.BytesIO())
    print(f"{model['clf'].n_features_in_ / 8192:.0f} KiB each, model {file.tell() / 1e6:.2f} MB")


def fit_hours(hours: float) -> float:
    X, y = make_archive(hours)
    return measure_seconds(
        lambda: bk.make_fingerprint_pipeline(random_state=0).fit(X, y), 1, warm_up=False
    )


def fit_bits(n: int) -> tuple[float, float]:
    rng, y = np.random.default_rng(0), np.arange(n) % 7
    bit_thresholds = np.round(128 + 3 * rng.normal(size=(7, 16384))).astype(np.uint8)
    X = np.empty((n, 16384), np.uint8)
    for row, label in zip(X, y):
        row[:] = rng.integers(0, 256, 16384, np.uint8) < bit_thresholds[label]
    start = time.perf_counter()
    model = bk.DiscriminativeFingerprintClassifier().fit(X[2000:], y[2000:])
    return time.perf_counter() - start, model.score(X[:2000], y[:2000])


def ten_hours() -> None:
    megabytes, elapsed = measure_peak_megabytes(fit_hours, 10)
    print(f"fit on 10 hours: {elapsed:.0f} s, {megabytes:.0f} MB")


def many_fingerprints() -> None:
    megabytes, (elapsed, score) = measure_peak_megabytes(fit_bits, 102_000)
    print(
        f"classifier on 100,000 synthetic fingerprints of 16,384 bits (1,670 MB as bytes): "
        f"{elapsed:.0f} s, {megabytes:.0f} MB, held-out accuracy {score:.2f}"
    )


def classifier() -> None:
    rng = np.random.default_rng(0)
    for n_classes, sizes in ((7, (500, 2500, 2501, 6000, 6001)), (50, (500, 5000))):
        prototypes = np.round(128 + 3 * rng.normal(size=(n_classes, 32768))).astype(np.uint8)
        for n_rows in sizes:
            y = np.arange(n_rows) % n_classes
            X = rng.integers(0, 256, (n_rows, 32768), np.uint8) < prototypes[y]
            fit = partial(
                bk.DiscriminativeFingerprintClassifier().fit, X, y, np.arange(n_rows) % 23
            )
            seconds = measure_seconds(fit, 1, warm_up=n_rows == 500)
            print(f"fit on {n_rows} synthetic fingerprints of {n_classes} classes: {seconds:.2f} s")


JOBS = {job.__name__: job for job in (emodb, classifier, ten_hours, many_fingerprints)}

if __name__ == "__main__":
    names = parse_job_names(__doc__, JOBS)
    describe_machine()
    with threadpool_limits(1):
        for name in names:
            JOBS[name]()
