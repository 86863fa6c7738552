"""Table 1 of Anguera, Movellan and Ferrarons: SVMs on functionals against binary keys.

This is the paper's protocol. Speakers appear on both sides of a fold and the background model sees
all the audio, unlabeled, so the scores are higher than those on new speakers. The SVM's penalty is
tuned inside each fold. A seed sets the folds and the background model.
"""

from functools import partial

import numpy as np
from _options import load_corpus
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import accuracy_score, balanced_accuracy_score
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_val_predict

from sklearn_binkey import MFCC, AcousticDescriptors, make_binary_key_pipeline, make_svc_baseline

corpus, quick = load_corpus(__doc__, default="emodb")
X, y = corpus.data, corpus.target


def report(system, features, make_model, inputs, published):
    scores = []
    for seed in corpus.seeds:
        folds = StratifiedKFold(2 if quick else 10, shuffle=True, random_state=seed)
        predicted = cross_val_predict(make_model(seed), inputs, y, cv=folds)
        scores.append([100 * f(y, predicted) for f in (balanced_accuracy_score, accuracy_score)])
    uar, accuracy = np.mean(scores, axis=0)
    print(f"{system:20} {features:10} {uar:6.1f} {accuracy:9.1f}   {published}", flush=True)


def make_keys(front_end, size, seed):
    model = make_binary_key_pipeline(size, random_state=seed, n_jobs=-1).set_params(mfcc=front_end)
    return model.set_params(kbm=FrozenEstimator(model.fit(X, y)["kbm"]))


print(f"{'system':20} {'features':10} {'UAR':>6} {'accuracy':>9}   the paper's, on emoDB")
for features, published in {
    "mfcc_mean": "56.27, 57.58",
    "mfcc_is09": "66.52, 65.40",
    "is09": "67.77, 65.79",
    "emobase": "72.45, 70.84",
    "emolarge": "72.24, 70.86",
}.items():
    baseline = make_svc_baseline(features)
    table = baseline[:2].fit_transform(X)  # these two steps learn nothing
    grid = {"svc__C": [0.01, 0.1, 1]}
    search = GridSearchCV(baseline[2:], grid, scoring="balanced_accuracy", cv=3)
    report("SVM", features, lambda _, search=search: search, table, published)

for features, front_end, size, published in [
    ("mfcc", MFCC(), 2048, "68.20, 69.14"),
    ("mfcc", MFCC(), 16384, "75.23, 75.62"),
    ("is09", AcousticDescriptors("is09"), 2048, "59.64, 61.63"),
    ("emobase", AcousticDescriptors("emobase"), 2048, "65.20, 65.91"),
    ("emolarge", AcousticDescriptors("emolarge"), 2048, "67.98, 66.99"),
]:
    size = size // 64 if quick else size
    report(f"binary, {size} bits", features, partial(make_keys, front_end, size), X, published)
