import numpy as np
import pytest

from rangeguard.core.aspects import describe_aspects


@pytest.mark.parametrize(
    ("angles", "words"),
    [
        (np.r_[0:360], "0 to 360 degrees"),
        (np.r_[0:360:30], "0 to 360 degrees"),
        (np.r_[0:120, 180:360], "0 to 119, 180 to 360 degrees"),
        (np.r_[-20:31, 90:121], "-20 to 30, 90 to 120 degrees"),
        (np.r_[10:41, np.nan], "10 to 40 degrees"),
        (np.r_[0, 180], "0, 180 degrees"),
        (np.r_[45, 405], "45 degrees"),
        (np.r_[np.nan], "none given"),
    ],
)
def test_coverage_in_words(angles, words):
    assert describe_aspects(angles) == words
