"""UAR by speaker of the SVC baselines beside openSMILE's sets, and of the stacked ensembles."""

from _harness import parse_job_names
from _peers import extract_smile_features, load_corpus, score_by_speaker

import sklearn_binkey as bk


def baselines(name: str) -> None:
    for preset, feature_set in (("is09", "IS09"), ("emobase", "emobase")):
        model = bk.make_svc_baseline(preset)
        ours = score_by_speaker(model, load_corpus(name).data, name)
        theirs = score_by_speaker(model[2:], extract_smile_features(feature_set, name), name)
        print(f"{preset} on {name}: {ours:.1f}, openSMILE {theirs:.1f}", flush=True)


def stacking(name: str) -> None:
    models = {
        "fingerprints": bk.make_fingerprint_pipeline(random_state=0),
        "svc": bk.make_svc_baseline(),
    }
    models["StackingC"] = bk.StackingCClassifier(list(models.items()), class_weight="balanced")
    for label, model in models.items():
        print(
            f"{label} on {name}: {score_by_speaker(model, load_corpus(name).data, name):.1f}",
            flush=True,
        )


def ensemble(name: str) -> None:
    """The recipe of Schuller et al., with its shortened search and with the paper's."""
    data = load_corpus(name)
    for options in ({}, {"select__max_candidates": None, "select__tol": 0}):
        model = bk.make_ensemble_pipeline().set_params(**options)
        score = bk.evaluate(model, data.data, data.target, cv=4).scores["UAR"].item()
        print(f"ensemble on {name}, {options}: {100 * score:.1f}", flush=True)


JOBS = {job.__name__: job for job in (baselines, stacking, ensemble)}

if __name__ == "__main__":
    for job in parse_job_names(__doc__, JOBS):
        for name in ("emodb", "ravdess"):
            JOBS[job](name)
