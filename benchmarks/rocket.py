"""A peer of `search`: aeon's MultiRocket-Hydra with its defaults. It prints its test errors."""

import os
import sys
from importlib import import_module

import numpy as np


def errors(path: str, seed: int) -> int:
    arrays = np.load(path)

    def series(part: str) -> np.ndarray:
        """(clips, channels, frames), with a channel for each coordinate."""
        clips = arrays[part].astype(np.float32)
        return np.ascontiguousarray(clips.reshape(*clips.shape[:2], -1).transpose(0, 2, 1))

    classifiers = import_module("aeon.classification.convolution_based")
    cores = len(os.sched_getaffinity(0))
    model = classifiers.MultiRocketHydraClassifier(n_jobs=cores, random_state=seed)
    model.fit(series("train"), arrays["train_labels"])
    return int((model.predict(series("test")) != arrays["test_labels"]).sum())


if __name__ == "__main__":
    path, _, seed = sys.argv[1:]
    print(errors(path, int(seed)))
