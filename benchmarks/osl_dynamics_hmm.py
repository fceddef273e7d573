"""The peer of `benchmarks.states`, run in an environment of its own: FOLDER N_STATES.

Its recipe is the usual one: 15 delays, twice as many principal components as channels, zero means,
the best of three starts, and 20 epochs. Imports are not timed.
"""

import sys
import time
from pathlib import Path

import numpy as np
import tensorflow as tf
from osl_dynamics.data import Data
from osl_dynamics.models.hmm import Config, Model

if __name__ == "__main__":
    tf.config.threading.set_intra_op_parallelism_threads(1)
    tf.config.threading.set_inter_op_parallelism_threads(1)
    tf.keras.utils.set_random_seed(0)
    folder, n_states = Path(sys.argv[1]), int(sys.argv[2])
    recordings = np.load(folder / "data.npy").astype(np.float32)
    start = time.process_time()
    data = Data(list(recordings), store_dir=str(folder / "store"))
    reduced = {"n_embeddings": 15, "n_pca_components": 2 * recordings.shape[2]}
    data.prepare({"standardize": {}})
    data.prepare({"tde_pca": reduced, "standardize": {}})
    config = Config(
        n_states=n_states,
        n_channels=data.n_channels,
        sequence_length=200,
        learn_means=False,
        learn_covariances=True,
        batch_size=32,
        learning_rate=0.01,
        n_epochs=20,
    )
    model = Model(config)
    model.random_state_time_course_initialization(data, n_init=3, n_epochs=1, verbose=0)
    model.fit(data, verbose=0)
    seconds = time.process_time() - start
    probabilities = np.reshape(model.get_gamma(data), (len(recordings), -1, n_states))
    np.savez(folder / "result.npz", paths=probabilities.argmax(axis=2), seconds=seconds)
