"""Figures 1 to 3 of Schuller et al.: ranked features, seven classifiers, and fewer emotions.

Folds are by speaker, and a seed shuffles them. Scaling, selection and the SVM's penalty are fitted
inside each. The paper's corpus is private, so only its comparisons carry over.
"""

import numpy as np
import pandas as pd
from _options import load_corpus
from sklearn.base import clone
from sklearn.ensemble import AdaBoostClassifier, BaggingClassifier
from sklearn.metrics import accuracy_score, balanced_accuracy_score
from sklearn.model_selection import GridSearchCV, GroupKFold

from sklearn_binkey import C45Classifier, SpeechPipeline, gain_ratio, make_ensemble_pipeline

corpus, quick = load_corpus(__doc__, default="ravdess")
y, speakers = corpus.target, corpus.groups
n_kept, n_trees, n_folds = (6, 3, 2) if quick else (100, 10, 6)
recipe = make_ensemble_pipeline(n_kept, n_jobs=-1)
features = recipe["features"].transform(corpus.data)  # this step learns nothing
bases, selection = dict(recipe["stack"].estimators), recipe[1:-1]
tuning = {"scoring": "balanced_accuracy", "cv": GroupKFold(2 if quick else 3)}
classifiers = {
    "naive Bayes": bases["nb"],
    "1-NN": bases["knn"],
    "SVM, p=2": GridSearchCV(bases["svc"], {"C": [0.3, 1, 3]}, **tuning),
    "C4.5": bases["tree"],
    "bagged C4.5": BaggingClassifier(C45Classifier(), n_trees, random_state=0),
    "boosted C4.5": AdaBoostClassifier(C45Classifier(), n_estimators=n_trees, random_state=0),
    "StackingC": recipe["stack"],
}


def score_classifiers(steps, names, rows):
    """UAR and accuracy of each named classifier after ``steps``, on these rows of the corpus."""
    return (sum(score_seed(steps, names, rows, s) for s in corpus.seeds) / len(corpus.seeds)).round(
        1
    )


def score_seed(steps, names, rows, seed):
    predicted = {name: y.copy() for name in names}
    splitter = GroupKFold(n_folds, shuffle=True, random_state=seed)
    for train, test in splitter.split(rows, groups=speakers[rows]):
        train, test = rows[train], rows[test]
        fitted = clone(steps).fit(features[train], y[train], groups=speakers[train])
        for name in names:
            model = SpeechPipeline([("clf", clone(classifiers[name]))])
            model.fit(fitted.transform(features[train]), y[train], groups=speakers[train])
            predicted[name][test] = model.predict(fitted.transform(features[test]))
    metrics = {"UAR": balanced_accuracy_score, "accuracy": accuracy_score}
    table = {n: [100 * f(y[rows], predicted[n][rows]) for f in metrics.values()] for n in names}
    return pd.DataFrame(table, index=list(metrics)).T


print("Figure 1: features in the order in which SFFS takes them, fitted on the whole corpus")
fitted = clone(selection).fit(features, y, groups=speakers)
subsets = fitted["select"].subsets_
order = pd.unique(np.concatenate([subsets[size] for size in sorted(subsets)]))[:20]
columns = fitted["shortlist"].get_support(indices=True)[order]
names = recipe["features"].get_feature_names_out()[columns]
print(pd.Series(gain_ratio(features[:, columns], y), names).round(3).to_frame("gain ratio"))

print("\nFigure 2: classifiers")
everything = np.arange(len(y))
sizes = {"276 features": selection[:1], f"{n_kept} features": selection}
print(
    pd.concat(
        {n: score_classifiers(steps, classifiers, everything) for n, steps in sizes.items()}, axis=1
    )
)

print("\nFigure 3: StackingC on fewer emotions")
anger = "angry" if "angry" in y else "anger"
for emotions in [
    set(y) - {"calm", "boredom"},
    {anger, "neutral", "surprised"},
    {"neutral", "surprised"},
    {anger, "neutral"},
]:
    if emotions <= set(y):
        rows = np.flatnonzero(np.isin(y, list(emotions)))
        uar, accuracy = score_classifiers(selection, ["StackingC"], rows).iloc[0]
        print(f"{', '.join(sorted(emotions))}: UAR {uar}, accuracy {accuracy}", flush=True)
