"""Speed of functionals, feature selection and the tree at one thread, against their peers."""

import numpy as np
import soundfile
from _harness import describe_machine, measure_seconds, parse_job_names, print_comparison
from _peers import load_corpus, make_smile
from sklearn.feature_selection import mutual_info_classif
from sklearn.model_selection import GroupKFold, cross_val_score
from sklearn.preprocessing import scale
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from threadpoolctl import threadpool_limits

import sklearn_binkey as bk


def extraction() -> None:
    paths = load_corpus("emodb").frame["path"].tolist()
    for preset, feature_set in (("is09", "IS09"), ("emobase", "emobase")):
        ours = bk.make_svc_baseline(preset)[:2].set_params(frames__cache=False)
        peer = make_smile(feature_set)
        print_comparison(
            f"{preset} from files",
            measure_seconds(lambda ours=ours: ours.fit_transform(paths)),
            "openSMILE",
            measure_seconds(
                lambda f=peer: [f(*soundfile.read(p, dtype="float32")) for p in paths], 1
            ),
        )


def selection() -> None:
    from mlxtend.feature_selection import SequentialFeatureSelector

    data = load_corpus("emodb")
    X, y = scale(bk.ProsodicFeatures().transform(data.data)), data.target
    folds = list(GroupKFold(5).split(X, y, data.groups))
    ours = bk.FloatingFeatureSelector(SVC(), 30, folds)
    peer = SequentialFeatureSelector(SVC(), 30, floating=True, cv=folds)
    theirs = measure_seconds(lambda: peer.fit(X, y), 1, warm_up=False)
    print_comparison(
        "SFFS, 30 of 276", measure_seconds(lambda: ours.fit(X, y), 1), "mlxtend", theirs
    )
    for name, selector in (("ours", ours), ("mlxtend", peer)):
        criterion = cross_val_score(SVC(), selector.transform(X), y, cv=folds).mean()
        print(f"  criterion, {name}: {criterion:.4f}")


def tree() -> None:
    """RAVDESS features, drawn with replacement and with noise added to reach each size."""
    data, rng = load_corpus("ravdess"), np.random.default_rng(0)
    features = scale(bk.ProsodicFeatures().transform(data.data))
    for n_rows in (2440, 24400):
        rows = rng.integers(len(features), size=n_rows)
        X, y = features[rows] + rng.normal(0, 0.5, (n_rows, 276)), data.target[rows]
        ours, peer = bk.C45Classifier(), DecisionTreeClassifier(criterion="entropy")
        times = [measure_seconds(lambda m=m, X=X, y=y: m.fit(X, y), 1) for m in (ours, peer)]
        print_comparison(
            f"C45Classifier.fit, {n_rows:,} rows", times[0], type(peer).__name__, times[1]
        )


def ranking() -> None:
    data = load_corpus("ravdess")
    X, y = bk.make_svc_baseline("emolarge")[:2].fit_transform(data.data), data.target
    theirs = measure_seconds(lambda: mutual_info_classif(X, y), 1, warm_up=False)
    ours = measure_seconds(lambda: bk.gain_ratio(X, y))
    print_comparison("gain_ratio, 1,440 x 6,552", ours, "mutual_info_classif", theirs)


def ensemble() -> None:
    data = load_corpus("emodb")
    bk.make_ensemble_pipeline(2).fit(data.data[::4], data.target[::4])  # compiles the kernels
    bk.clear_cache()
    model = bk.make_ensemble_pipeline()
    elapsed = measure_seconds(lambda: model.fit(data.data, data.target), 1, warm_up=False)
    print(f"make_ensemble_pipeline().fit on emoDB: {elapsed:.0f} s")


JOBS = {job.__name__: job for job in (extraction, selection, tree, ranking, ensemble)}

if __name__ == "__main__":
    names = parse_job_names(__doc__, JOBS)
    describe_machine()
    with threadpool_limits(1):
        for name in names:
            JOBS[name]()
