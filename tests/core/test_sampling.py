import numpy as np

from rangeguard.core.sampling import evenly_per_type


def test_thinning_keeps_evenly_spaced_profiles_of_each_type():
    types = np.array([0, 0, 0, 0, 0, 0, 0, 1, 1])
    assert evenly_per_type(types, lambda _: 3).tolist() == [0, 2, 4, 7, 8]
