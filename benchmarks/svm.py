"""The time of `decode` with permutations, with our SVM solver and with scikit-learn's."""

from unittest.mock import patch

import cyclopts
import mne
import numpy as np
import pandas as pd
from sklearn.svm import LinearSVC

import nica_mne as nica
from benchmarks.timing import markdown, prepare, timed
from nica_mne.decoding.svm import Design


class Liblinear(Design):
    """The same features and tuning, with `LinearSVC` for the final fit."""

    def __init__(self, x, fold):
        super().__init__(x, fold)
        self.train, self.test = x[fold.train], x[fold.test]

    def classify(self, labels, C):
        return LinearSVC(C=C, class_weight="balanced").fit(self.train, labels).predict(self.test)


def main(*, n_permutations: int = 99):
    """Print CPU seconds for noise: 20 components, trials of 1 s at 200 Hz, three classes."""
    prepare()
    rng, info, rows = np.random.default_rng(0), mne.create_info(20, 200.0, "eeg"), {}
    model = nica.LinearICA(method="pca").fit(mne.io.RawArray(rng.normal(size=(20, 5000)), info))
    for n in (60, 600):
        data = mne.EpochsArray(rng.normal(size=(n, 20, 200)), info), np.arange(n) % 3
        ours = timed(nica.decode, model, *data, n_permutations=n_permutations)[1]
        with patch("nica_mne.decoding.svm.Design", Liblinear):
            theirs = timed(nica.decode, model, *data, n_permutations=n_permutations)[1]
        rows[n] = {"Our solver": ours, "`LinearSVC`": theirs, "Ratio": theirs / ours}
    print(markdown(pd.DataFrame(rows).T.rename_axis("Trials"), 1))


if __name__ == "__main__":
    cyclopts.run(main)
