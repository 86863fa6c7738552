"""The time of a new process that loads a model and labels one clip."""

import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import joblib
import soundfile
from _harness import describe_machine, measure_seconds, print_comparison

import sklearn_binkey as bk

SCRIPT = "import joblib; joblib.load('model.joblib').predict(['clip.wav'])"


def measure_process_seconds(code: str, directory: str) -> float:
    """From the interpreter's start to its exit, with compiled kernels kept in ``directory``."""
    options = {"cwd": directory, "env": os.environ | {"NUMBA_CACHE_DIR": directory}}
    run = partial(subprocess.check_call, [sys.executable, "-c", code], **options)
    return measure_seconds(run, 1, warm_up=False)


if __name__ == "__main__":
    describe_machine()
    speech = bk.datasets.make_emotional_speech(3, 2)
    for make in (bk.make_fingerprint_pipeline, bk.make_binary_key_pipeline, bk.make_svc_baseline):
        with tempfile.TemporaryDirectory() as directory:
            joblib.dump(make().fit(speech.data, speech.target), Path(directory, "model.joblib"))
            soundfile.write(Path(directory, "clip.wav"), speech.data[0].source, 16000)
            cold, *warm = (measure_process_seconds(SCRIPT, directory) for _ in range(5))
            peer = min(measure_process_seconds("import sklearn.pipeline", directory) for _ in warm)
        print_comparison(f"{make.__name__}, compiling", cold, "import sklearn.pipeline", peer)
        print_comparison(f"{make.__name__}, later", min(warm), "import sklearn.pipeline", peer)
