"""Three ways to use the spoken words: early fusion, late fusion, and columns of a DataFrame.

The pairs are constructed: each recording is given a made-up sentence that often names its emotion.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
from _options import load_corpus
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline

import sklearn_binkey as bk

corpus, quick = load_corpus(__doc__)
y, rng = corpus.target, np.random.default_rng(0)
named = np.where(rng.random(len(y)) < 0.6, y, rng.choice(y, len(y)))
X = [
    replace(recording, text=f"what I feel is {word}") for recording, word in zip(corpus.data, named)
]
table = pd.DataFrame({"audio": corpus.data, "words": [recording.text for recording in X]})

sound = bk.make_fingerprint_pipeline(random_state=0).set_params(
    kbm__n_codebooks=8 if quick else 1024
)
late = bk.StackingCClassifier([("sound", sound), ("words", bk.PhraseSpotter())], cv=3)
# Here the classifier trains on beliefs about sentences that the spotter has seen, and so trusts
# them too much. That is the leak which make_fusion_pipeline avoids.
columns = make_column_transformer(
    (bk.make_svc_baseline("is09")[:-1], "audio"), (bk.PhraseSpotter(), "words")
)
for name, model, inputs in [
    ("sound alone", sound, X),
    ("words alone", bk.PhraseSpotter(), X),
    ("early fusion", bk.make_fusion_pipeline(sound), X),
    ("late fusion", late, X),
    ("DataFrame columns", make_pipeline(columns, LogisticRegression(max_iter=1000)), table),
]:
    options = {"groups": corpus.groups, "cv": GroupKFold(4), "scoring": "balanced_accuracy"}
    print(f"{name:18} UAR {cross_val_score(model, inputs, y, **options).mean():.1%}")
