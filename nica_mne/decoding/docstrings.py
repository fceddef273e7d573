"""The arguments that the decoding functions share, as their help describes them."""

from functools import partial

from nica_mne import docstrings

_SHARED = {
    "fitted_model": """
model : estimator
    Already fitted, for instance on rest. It is used as it is, and never refitted. The components
    in its ``exclude`` are left out.
""",
    "trials": """
epochs : Epochs | ndarray, shape (n_epochs, n_channels, n_times) | list
    The trials. A list holds several runs or people, with trials of one length. Trials that share
    samples are kept on one side of every split, and a run that is given twice is refused.
y : array, shape (n_trials,) | str | None
    Each trial's class, or the name of a metadata column. None takes the events' names.
groups : array | str | None
    What a fold must not split: one value for each trial or recording, a metadata column, "run"
    (each item of a list) or "subject". With None or "block", folds are contiguous in time and
    never split a series of trials with one label.
""",
    "trial_subjects": """
subjects : list of str | list of int | None
    Whose each recording is. Features are then standardised within each person. Unless ``groups``
    says otherwise, each person is left out in turn.
""",
    "baselines": """
baselines : list of str | "all"
    What else to decode from: "sensors", "tangent space" and "CSP", which use the channels, and
    "PCA", "linear ICA", "linear form" (the first model with ``n_layers=1``) and "untrained
    network", which are fitted on the models' own training data. They all get the trials without
    the components that the first model excludes.
""",
    "options": """
**options
    Any of those under Other Parameters.
""",
    "other_parameters": """
Other Parameters
----------------
features : "auto" | "power" | "waveform"
    "power" is the log power in frequency bands. "waveform" is the mean in windows of 50 ms, or
    longer ones where that would make over 24. The default, "auto", chooses one or both inside
    each fold.
bands : list of (float, float) | None
    The low and high edge of each band, in Hz; for arrays with no rate, in cycles a sample. The
    default, None, takes what the filter leaves of 1-4, 4-8, 8-13, 13-30, 30-50 and 50-100 Hz.
C : float | "auto"
    The SVM's penalty on errors. The default, "auto", tunes it inside each fold.
n_folds : int | None
    The most folds. The default, None, is 5, or one for each group up to 20.
n_permutations : int | "auto"
    How often the blocks' labels are shuffled for the p-value. If the blocks have no more orders
    than that, each is tried once. The default, "auto", is 0 unless blocks average three trials or
    more; then it is 199, or all orders if there are at most 256. Curves run no such test.
random_state : int | numpy.random.Generator | None
    The seed of the permutations, 0 by default. Nothing else is random.
n_jobs : int | None
    How many folds, batches of permutations or recordings on disk are worked on at once. The
    result does not depend on it.
""",
}

fill_doc = partial(docstrings.fill_doc, own=_SHARED)
