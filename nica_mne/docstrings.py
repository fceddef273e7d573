"""Text that several docstrings share. A line ``%(name)s`` stands for the entry ``name``."""

import inspect
import re
import textwrap
from collections.abc import Mapping
from typing import Any, TypeVar

Documented = TypeVar("Documented")

_SHARED = {
    "base_parameters": """
n_components : int | float | None
    The number of sources, at most the rank of the data. None takes the rank, up to 64, or fewer
    if the data are short. A float under 1, such as 0.99, takes as many as the principal
    components that explain this share of the variance.
picks : str | list | slice | None
    Channel types, names or numbers. None takes the MEG, EEG, intracranial and fNIRS channels,
    or all vertices or parcels. Bad channels are always left out.
sfreq : float | None
    The sampling rate of arrays, in Hz. Without it, their durations are counted in samples.
align_signs : bool | "auto"
    Whether a group model matches the signs of each person's channels to the others'. "auto" does
    so for source estimates, parcels and other ``misc`` channels, whose signs are arbitrary.
max_samples : int | None
    The most samples to learn from; beyond it, blocks are taken evenly from everyone. None is
    the greatest of 2**19 samples, 2**28 whitened values and a minute a person.
max_iter : int | "auto"
    The most iterations of picard, fastica, infomax and sobi in `LinearICA`; "auto" is 500. The
    other methods run until they converge, and only take it so that MNE's call fits them.
random_state : int | numpy.random.Generator | None
    The seed. The same seed gives the same result on one CPU set-up.
n_jobs : int | None
    How many recordings on disk and restarts are worked on at once, each in a process. A fit
    uses several cores anyway. The result depends on neither.
verbose : bool | str | int | None
    MNE's log level during a fit. The summary and the progress bar show at "info".
""",
    "base_attributes": """
rank_ : int
    The rank of the training data.
n_samples_ : int
    The number of samples that were learnt from.
n_iter_ : int
    The iterations of picard or fastica; 1 for the methods that do not count them.
selection_ : Selection
    The arguments of `fit` that chose channels and samples. `add_subject` uses them too.
couplings_ : Couplings | None
    In a group whose signs were aligned, what `add_subject` matches a newcomer's signs to.
source_space_ : SourceSpace | None
    After a fit on source estimates, their vertices.
labels_ : dict
    The components that the ``find_bads`` methods last found, by kind, such as "eog".
notes_ : list of str
    What `summary` adds about this fit.
preparation_ : dict | None
    How the command line filtered, resampled and referenced the recordings.
interrupted_ : bool
    Whether Ctrl-C ended the training early.
""",
    "network_parameters": """
n_layers : int | "auto"
    The depth of the network. "auto" fits the linear form first, and keeps a network only if
    its held-out score is clearly better. A number is obeyed, and 1 is linear.
n_restarts : int
    How many networks are trained, from different starts. The best on held-out data is kept.
max_steps : int | None
    The most gradient steps for one network. None follows from the number of components.
device : str
    Where networks train: "cpu", "cuda" or "cuda:N". "auto" is the CPU. The command
    ``nica-mne check-device`` checks and times a GPU.
""",
    "network_attributes": """
n_layers_ : int
    The depth of the model that was kept; 1 is linear.
objective_ : "likelihood" | "contrastive" | "variational" | "denoising"
    How it was trained.
score_, null_score_ : float
    Its score on held-out data and on surrogate data, in nats a sample.
identified_ : bool
    Whether the data clearly have the structure from which the method finds sources.
candidates_ : list of dict
    Every model that was tried: its "objective", "n_layers", "steps", "score", whether it was
    "kept", and the "history" of its held-out loss.
""",
    "refine": """
refine : "auto" | bool
    How a network is trained. False is the published contrastive task. True fits the same
    source model by exact likelihood, which keeps the sources' signs. "auto" tries both,
    and then a network that takes noise out of the sources.
""",
    "width": """
width : int | None
    The number of hidden units in each layer of the contrastive network, up to 1,024. None takes
    from 48 to 128, by the number of inputs. The likelihood network has one unit a component.
""",
    "segment_length": """
segment_length : float | None
    The length of the segments between which variance changes: in seconds, or in samples for
    arrays with no ``sfreq``. None is 1 s, or less if the data are short.
""",
    "lags": """
lags : float | list of float | None
    The past that the present depends on: in seconds, or in samples for arrays with no
    ``sfreq``. None takes four even lags that follow from the data's autocorrelation.
""",
    "embedding": """
embedding : Delays | BandPower | None
    What the method sees in place of the present sample. `Delays` shows it frequency, and
    `BandPower` slow changes of power. ``n_components`` may then exceed the rank of the data.
    Such a model cannot clean data, and takes only the band and rate of its fit.
""",
    "embedding_": """
embedding_ : Delays | BandPower | None
    A copy of ``embedding``, with its defaults as the fit settled them.
""",
    "noise_variance_": """
noise_variance_ : ndarray, shape (n_channels,)
    The variance that the sources leave, in each channel's own unit, squared. In a group, its
    mean over people.
""",
    "X": """
X : Raw | Epochs | SourceEstimate | ndarray | list
    An array has shape (n_times, n_channels) or (n_epochs, n_channels, n_times). A list holds
    several recordings.
""",
    "y": """
y : None
    Ignored; scikit-learn passes it.
""",
    "subjects": """
subjects : list of str | list of int | None
    For a group model, who each recording of the list is. None takes them all as one person's.
""",
    "checkpoint": """
checkpoint : path-like | None
    A file in which training keeps its progress. The same call then takes up where a killed one
    stopped, with the same result, and removes the file at the end.
""",
    "selection": """
picks : str | list | slice | None
    The channels of this fit, in place of the estimator's ``picks``.
start, stop : int | float | None
    The part of each continuous recording to learn from: an int is a sample, and a float a time
    in seconds.
decim : int | None
    Search for the sources at this fraction of the sampling rate, which is quicker. Methods that
    use time low-pass the data first. The model keeps the full rate. `TCL`, `PCL` and `LinearICA`
    do so; the others use every sample, and `summary` says that they did.
reject, flat : dict | None
    The greatest and least peak-to-peak amplitude for each type among the picked channels, as
    ``dict(eeg=200e-6)``. A window or epoch beyond them becomes a gap, like a BAD span.
tstep : float
    The length of those windows, in seconds.
reject_by_annotation : bool
    Whether spans annotated as BAD are left out.
""",
    "mne_options": """
**options
    Other options of MNE's figure, such as ``cmap``, are taken and have no effect. For that figure,
    call this method on the ICA that `to_mne` gives.
""",
    "aux": """
aux : None | str | list of str | Annotations | ndarray | list
    What the sources' distributions depend on. None or "time" takes segments of time.
    "annotations" takes those that cover each sample, and "events" each epoch's event. Other
    names are metadata columns or channels. An array has shape (n_times,) or (n_times, n_values)
    or, for epochs, (n_epochs,), (n_epochs, n_values), (n_epochs, n_times) or
    (n_epochs, n_values, n_times). Several recordings take a list of arrays.
""",
    "aux_attributes": """
aux_kind_ : "time" | "discrete" | "continuous"
    What ``aux`` was taken for.
n_cells_ : int
    The number of segments or classes, or of the parts into which continuous values were cut.
segment_length_ : float | None
    In seconds, or samples without a rate; None unless time was the ``aux``.
""",
    "denoise": """
Channels that the model does not use stay as they are.

Parameters
----------
inst : Raw | Epochs | ndarray
    One recording. An array has shape (n_times, n_channels) or (n_epochs, n_channels, n_times).
subject : str | int | None
    Whose data they are, in a group model.

Returns
-------
denoised : Raw | Epochs | ndarray
""",
    "inst": """
inst : Raw | Epochs | Evoked | ndarray
    One recording. An array has shape (n_times, n_channels) or (n_epochs, n_channels, n_times).
""",
    "inst_positions": """
inst : Raw | Epochs | Info | None
    Gives the sensors' positions, in place of those that the model holds.
""",
    "subject": """
subject : str | int | None
    Whose data they are, in a group model.
""",
    "subject_maps": """
subject : str | int | None
    In a group model, whose maps to take. None takes the mean over people.
""",
    "start_stop": """
start, stop : int | float | None
    The part of continuous data to use: an int is a sample, and a float a time in seconds.
""",
    "start_stop_seconds": """
start, stop : float | None
    The part to draw, in seconds; by default the first 20 s. Epochs lie end to end.
""",
    "band": """
l_freq, h_freq : float | None
    The band, in Hz, to which continuous signals are filtered before they are compared.
""",
    "reject_by_annotation": """
reject_by_annotation : bool
    Whether spans annotated as BAD are left out.
""",
    "measure": """
measure : "zscore" | "correlation"
    What a numeric ``threshold`` is compared with: the correlation's z-score among the
    components, or its absolute value.
""",
    "ch_type": """
ch_type : str | None
    The channel type to draw, such as "eeg". None draws each type, side by side.
""",
    "verbose": """
verbose : bool | str | int | None
    MNE's log level.
""",
    "title": """
title : str | None
    The figure's heading.
""",
    "axes_show": """
axes : Axes | list of Axes | None
    Where to draw, one for each panel. None makes a new figure.
show : bool
    Whether to show the figure.
""",
    "figure": """
Returns
-------
figure : matplotlib.figure.Figure
""",
    "random_state": """
random_state : int | numpy.random.Generator | None
    The seed of all random choices.
""",
    "sim_n_sources": """
n_sources : int
    The number of sources.
""",
    "sim_segments": """
n_segments : int
    The number of segments.
segment_length : int
    The length of a segment, in samples.
""",
    "sim_n_times": """
n_times : int
    The number of samples.
""",
    "sim_mixing": """
mixing : callable
    Takes the (n_times, n_sources) sources and a generator to the channels; see
    ``datasets.mixings``.
""",
    "sim_returns": """
Returns
-------
simulation : Simulation
    ``X`` has shape (n_times, n_channels), and ``sources`` (n_times, n_sources).
""",
    "sim_seed": """
random_state : int | None
    The seed.
""",
    "mixing_returns": """
Returns
-------
mixing : callable
    For the ``mixing`` argument of the simulators.
""",
    "n_jobs": """
n_jobs : int | None
    How many processes work at once. The result does not depend on it.
""",
}


def fill_doc(target: Documented, own: Mapping[str, str] | None = None) -> Documented:
    """Fill in the docstring of a function, or of a class and its methods; ``own`` adds entries."""
    entries = {**_SHARED, **(own or {})}

    def entry(line: re.Match[str]) -> str:
        return textwrap.indent(entries[line[2]].strip("\n"), line[1])

    members: Any = vars(target).values() if inspect.isclass(target) else ()
    for item in (target, *filter(inspect.isfunction, members)):
        if item.__doc__:
            item.__doc__ = re.sub(r"^( *)%\((\w+)\)s$", entry, item.__doc__, flags=re.MULTILINE)
    return target
