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
    Each trial's class, or the name of a metadata column. None takes the events' names. Numbers
    are a continuous target if ``scoring`` is for regression, or if there are over ten and they
    do not repeat as classes would.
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
    What else to decode from: "sensors", "tangent space", "CSP" and "xDAWN", which use the
    channels, and "PCA", "linear ICA", "linear form" (the first model with ``n_layers=1``) and
    "untrained network", which are fitted on the models' own training data. They all get the trials
    without the components that the first model excludes.
""",
    "options": """
**options
    Any of those under Other Parameters.
""",
    "other_parameters": """
Other Parameters
----------------
scoring : str | None
    One of `sklearn.metrics.get_scorer_names`, such as "roc_auc", but none that needs
    probabilities. The default, None, is "balanced_accuracy", or "r2" for a continuous target.
test : Epochs | ndarray | list | None
    A separate test set. One classifier is then trained on ``epochs``, and the result describes the
    trials of ``test``. Training trials that share samples with those are left out.
test_y : array, shape (n_test_trials,) | str | None
    As ``y``, for ``test``. None takes the same metadata column, or the events' names.
test_subjects : list of str | list of int | None
    As ``subjects``, for ``test``.
features : "auto" | str | list of str
    "power" is the log power in broad bands, and "spectrum" in bands of 1 Hz. "waveform" is the
    mean in windows of 50 ms, or longer ones where that would make over 24. "covariance" is the
    tangent space of the sources' covariance. The default, "auto", takes all that the trials are
    long enough for.
bands : list of (float, float) | None
    The low and high edge of each broad band, in Hz; for arrays with no rate, in cycles a sample.
    The spectrum and the covariance keep within them, and "auto" then takes no spectrum. The
    default, None, takes what the filter leaves of 1-4, 4-8, 8-13, 13-30, 30-50 and 50-100 Hz.
weighting : bool
    Whether each fold weights the features by their relevance to its training labels, as it does
    by default.
C : float | "auto"
    The penalty on errors, for standardised features. The default, "auto", is 0.5 over the number of
    features; a regression's predictions are then also scaled on inner folds.
n_folds : int | None
    The most folds. The default, None, is 5, or one for each group up to 20.
n_permutations : int | "auto"
    How often the blocks' labels are shuffled for the p-value. If the blocks have no more orders
    than that, each is tried once. The default, "auto", is 0 unless blocks average three trials or
    more; then it is 199, or all orders if there are at most 256. A learning curve runs no test.
random_state : int | numpy.random.Generator | None
    The seed of the permutations, 0 by default. Nothing else is random.
n_jobs : int | None
    How many folds, batches of permutations or recordings on disk are worked on at once. The
    result does not depend on it.
""",
}

fill_doc = partial(docstrings.fill_doc, own=_SHARED)
