"""Users' detectors, in a module that worker processes can import."""

import os
import signal
import time
from pathlib import Path

import numpy as np
from sklearn.base import BaseEstimator


class Centroid(BaseEstimator):
    """Logs each fit to $TOY_FITS, and kills its own process on fit number $TOY_FATAL_FIT."""

    def __init__(self, fault=None):
        self.fault = fault

    def fit(self, X):
        if self.fault == "raise":
            raise ZeroDivisionError("no\ngood")
        if self.fault == "hang":
            print("hanging", flush=True)
            time.sleep(90)
        if self.fault == "die" or self._number() == int(os.environ.get("TOY_FATAL_FIT", -1)):
            os.kill(os.getpid(), signal.SIGKILL)
        self.mean_ = X.mean(axis=0)
        return self

    def score_samples(self, X):
        scores = -np.linalg.norm(X - self.mean_, axis=1)
        return scores * np.nan if self.fault == "nan" else scores

    def _number(self):
        if "TOY_FITS" not in os.environ:
            return 0
        with Path(os.environ["TOY_FITS"]).open("ab", buffering=0) as log:
            log.write(b".")
            return log.tell()
