"""
A group in source space
=======================

Take simulated MEG through a beamformer to parcels, fit one model to several people, and decode a
task in someone new. The head is a sphere, so nothing is downloaded. With real data, use your own
forward model and atlas; the calls to ``nica_mne`` stay the same.
"""

# %%
# All people share one grid of sources. Cubes of 3 cm stand in for an atlas.
import matplotlib.pyplot as plt
import mne
import numpy as np

import nica_mne as nica

mne.set_log_level("warning")
people = ["a", "b", "c", "d"]
studies = [
    nica.datasets.simulate_meg_study(rest_duration=90, n_trials=20, random_state=seed)
    for seed in range(len(people))
]
centre = np.array([0, 0, 0.04])
grid = np.mgrid[-4:4, -5:5, -1:5].reshape(3, -1).T * 0.015 + 0.0075
grid = grid[(np.linalg.norm(grid, axis=1) > 0.04) & (np.linalg.norm(grid, axis=1) < 0.075)]
space = mne.setup_volume_source_space(pos={"rr": grid + centre, "nn": np.ones_like(grid)})
sphere = mne.make_sphere_model(centre, head_radius=None)
forward = mne.make_forward_solution(studies[0].rest.info, None, space, sphere, eeg=False)
_, cube = np.unique(grid // 0.03, axis=0, return_inverse=True)
parcels = [np.flatnonzero(cube == k) for k in np.flatnonzero(np.bincount(cube) >= 4)]
names = [f"parcel {k}" for k in range(len(parcels))]


# %%
# From sensors to parcels
# -----------------------
# Each person gets a beamformer, strongly regularised so that it does not miss sources between the
# grid points. A parcel is the first principal component of its points. Both steps leave the sign
# arbitrary. Rest and task go through the same weights, so within a person the signs agree.
# ``like`` carries over the rate, the filter band and the events.
def to_parcels(study):
    info, covariance = study.rest.info, mne.compute_raw_covariance(study.rest)
    noise = mne.make_ad_hoc_cov(info)
    beamformer = mne.beamformer.make_lcmv(
        info, forward, covariance, 3.0, noise, pick_ori="max-power", reduce_rank=True
    )
    rest = mne.beamformer.apply_lcmv_raw(study.rest, beamformer).data
    weights = np.zeros((len(parcels), len(grid)))
    for row, points in zip(weights, parcels, strict=True):
        row[points] = np.linalg.eigh(np.cov(rest[points]))[1][:, -1]
    trials = [weights @ x.data for x in mne.beamformer.apply_lcmv_epochs(study.epochs, beamformer)]
    return (
        nica.source_recording(weights @ rest, names, like=study.rest),
        nica.source_recording(trials, names, like=study.epochs),
    )


rests, tasks = zip(*map(to_parcels, studies), strict=True)
print(rests[0])

# %%
# One model for everyone
# ----------------------
# The fit matches each person's signs to the others', and so does ``add_subject``.
model = nica.TCL(30, n_layers=1, random_state=0).fit(rests[:-1], subjects=people[:-1])
model.add_subject(rests[-1], people[-1])

# %%
# The data are simulated, so we can see how well one component follows each true rhythm in
# everyone. Parcels lose some of what the sensors hold, and the people's dipoles differ.
match = 0
for person, rest, study in zip(people, rests, studies, strict=True):
    found = model.transform(rest, subject=person)
    match = match + np.abs(np.corrcoef(study.rest_sources.T, found.T)[:12, 14:]) / len(people)
for name, row in zip(studies[0].source_names, match, strict=False):
    print(f"{name:22} ICA{row.argmax():03d}  r = {row.max():.2f}")

# %%
# The maps have a value for each parcel; here the head is seen from above. With ``mne.Label``
# objects, ``model.get_source_maps(labels)`` gives them as a ``SourceEstimate``.
places = np.array([grid[points].mean(axis=0) for points in parcels])
figure, panels = plt.subplots(2, 3, figsize=(7, 5.5), layout="constrained")
for ax, name, k in zip(panels.flat, studies[0].source_names, match.argmax(axis=1), strict=False):
    values = model.get_components()[:, k]
    ax.scatter(*places[:, :2].T, s=300 * (values / np.abs(values).max()) ** 2, alpha=0.6)
    ax.add_patch(plt.Circle((0, 0), 0.085, fill=False))
    ax.set(title=f"ICA{k:03d}\n{name}", aspect="equal")
    ax.set_axis_off()

# %%
# Decoding
# --------
# Each person is left out in turn. The power of a component does not depend on its sign.
result = nica.decode(model, list(tasks), subjects=people, features="power", n_permutations=0)
print(result)
result.plot()
