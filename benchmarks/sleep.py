"""Sleep stages of new people, from four components that were learnt without labels.

Run ``python -m benchmarks.sleep FILE``. The file holds a row for each 30 s of Sleep-EDF's nights:
"features", "stage" (0 to 4, or -1 for none), "person" and "night".
"""

from pathlib import Path

import cyclopts
import numpy as np
import pandas as pd
from sklearn.decomposition import PCA
from sklearn.metrics import balanced_accuracy_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

import nica_mne as nica
from benchmarks.timing import markdown, prepare, timed


def read_nights(file):
    """Give each night's person, features and stages."""
    with np.load(file) as table:
        features, stages = table["features"].astype(float), table["stage"]
        keys = pd.DataFrame({name: table[name] for name in ("person", "night")})
    return [
        (int(person), features[rows], stages[rows])
        for (person, _), rows in keys.groupby(["person", "night"]).indices.items()
    ]


def accuracy(transform, known, new):
    """Train the SVM on the nights ``known``, and give its balanced accuracy on ``new``."""

    def scored(nights):
        x = np.concatenate([transform(features, person) for person, features, _ in nights])
        stages = np.concatenate([stages for *_, stages in nights])
        return x[stages >= 0], stages[stages >= 0]

    svm = make_pipeline(StandardScaler(), LinearSVC(C=0.1, class_weight="balanced"))
    x, stages = scored(new)
    return balanced_accuracy_score(stages, svm.fit(*scored(known)).predict(x))


def pcl(known, new, grouped, **arguments):
    model = nica.PCL(n_components=4, lags=[1], **arguments)
    people, nights, _ = zip(*known, strict=True)
    seconds = timed(model.fit, list(nights), subjects=people if grouped else None)[1]
    for person in dict.fromkeys(person for person, *_ in new if grouped):
        model.add_subject([features for who, features, _ in new if who == person], person)
    score = accuracy(
        lambda x, who: model.transform(x, subject=who if grouped else None), known, new
    )
    print(f"{model.summary()}\nAccuracy {score:.3f}, in {seconds:.1f} s", flush=True)
    return {"accuracy": score, "networks kept": model.n_layers_ > 1, "CPU s": seconds}


def rows(nights, split, seed, n_people, grouped):
    people = sorted({person for person, *_ in nights})
    others = [person for person in people if person not in people[split::3]]
    others = np.random.default_rng(seed).permutation(others)[:n_people]
    known, new = (
        [night for night in nights if night[0] in own] for own in (others, people[split::3])
    )
    pca = PCA(4).fit(np.concatenate([features for _, features, _ in known]))
    yield "all features", {"accuracy": accuracy(lambda x, _: x, known, new)}
    yield "PCA", {"accuracy": accuracy(lambda x, _: pca.transform(x), known, new)}
    yield "PCL, linear form", pcl(known, new, grouped, n_layers=1, random_state=seed)
    yield "PCL, default", pcl(known, new, grouped, random_state=seed)


def main(
    file: Path,
    *,
    splits: tuple[int, ...] = (0, 1, 2),
    seeds: tuple[int, ...] = (0,),
    people: int | None = None,
    subjects: bool = True,
):
    """Print the balanced accuracy over five stages, as a mean over seeds.

    Parameters
    ----------
    file
        The table of features.
    splits
        Split i keeps every third person, from number i, out of the fit and the SVM.
    seeds
        Of the fits, and of the choice of ``people``.
    people
        Learn from only so many of the others.
    subjects
        Whether the fit is told whose each night is.
    """
    prepare()
    nights = read_nights(file)
    table = pd.DataFrame(
        {"model": name, "split": split, **figures}
        for split in splits
        for seed in seeds
        for name, figures in rows(nights, split, seed, people, subjects)
    )
    scores = table.pivot_table("accuracy", "model", "split", sort=False).add_prefix("split ")
    rest = table.groupby("model").agg({"accuracy": "mean", "networks kept": "sum", "CPU s": "mean"})
    print(markdown(scores.join(rest).rename(columns={"accuracy": "mean"})))


if __name__ == "__main__":
    cyclopts.run(main)
