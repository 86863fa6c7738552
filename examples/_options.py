"""The command line that the examples share."""

import argparse

from sklearn.utils import Bunch

from sklearn_binkey import datasets


def load_corpus(description: str | None, default: str = "synthetic") -> tuple[Bunch, bool]:
    """The corpus that --data names, and whether --quick was given."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data", choices=["synthetic", "emodb", "ravdess"], default=default)
    parser.add_argument("--quick", action="store_true", help="smaller models and fewer folds")
    parser.add_argument("--seeds", type=int, default=1, help="runs to average in a paper's tables")
    options = parser.parse_args()
    if options.data == "synthetic":
        print("This speech is synthetic: its scores say nothing about real speech.")
        corpus = datasets.make_emotional_speech(*((4, 3) if options.quick else (8, 5)))
    else:
        try:
            corpus = getattr(datasets, f"fetch_{options.data}")()
        except OSError as error:
            raise SystemExit(error) from None
    print(f"{options.data}: {len(corpus.data)} recordings of {len(set(corpus.groups))} speakers\n")
    corpus.name, corpus.seeds = options.data, range(options.seeds)
    return corpus, options.quick
