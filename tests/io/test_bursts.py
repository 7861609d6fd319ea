"""Each reader together with bursts and channels: a walking target must come out sharp."""

import json
from pathlib import Path

import h5py
import numpy as np
import openpyxl
import pytest
from scipy.io import savemat

from rangeguard.io import read, read_profile

PULSES, CELLS = 8, 64
STEPS = np.arange(CELLS)
HERTZ = 9e9 + 5e6 * STEPS


def sweeps(walk):
    """Pulses x channels x frequencies of two reflectors that move `walk` cells, and turn."""
    time = np.linspace(-0.5, 0.5, PULSES)[:, None, None]
    ranges = np.array([[[-6.0], [-6.0]], [[9.0], [4.0]]])[:, None] + walk * time
    gains = np.array([[[3], [1]], [[2j], [1.5]]])[:, None]
    echoes = gains * np.exp(-2j * np.pi * ranges * (STEPS - CELLS // 2) / CELLS + 9j * time)
    return echoes.sum(axis=0)


MOVING, STILL = sweeps(4), read_profile(sweeps(0)[0], "sweep")
ROWS = [(pulse, step) for pulse in range(PULSES) for step in range(CELLS)]
HEADER = ["pulse", "Freq (Hz)", "HH re", "HH im", "VV re", "VV im"]
TABLE = [[p, HERTZ[s].item(), *MOVING[p, :, s].copy().view(float).tolist()] for p, s in ROWS]
NAMED = {"units": "sweep", "channels": "HH,VV"}


def npy():
    np.save("a.npy", MOVING[None])
    return "a.npy", NAMED


def npz():
    np.savez("a.npz", hh=MOVING[:, 0], vv=MOVING[:, 1], freq=HERTZ)
    return "a.npz", {}


def fmcw():
    np.save("a.npy", MOVING.conj()[None])
    return "a.npy", NAMED | {"units": "fmcw"}


def matlab(form="5"):
    savemat(
        "a.mat",
        {"HH": MOVING[:, 0, ::-1].T, "VV": MOVING[:, 1, ::-1].T, "f": HERTZ[::-1]},
        format=form,
    )
    return "a.mat", {}


def matlab_4():
    return matlab("4")


def hdf5():
    with h5py.File("a.h5", "w") as file:
        file["echo"], file["channels"] = MOVING[None], ["HH", "VV"]
        for axis, label in zip(
            file["echo"].dims, ["profile", "pulse", "channel", "freq"], strict=True
        ):
            axis.label = label
    return "a.h5", {}


def netcdf():
    axes = ("time", "channel", "frequency")
    contents = {"re": (axes, MOVING.real), "im": (axes, MOVING.imag), "channel": ["HH", "VV"]}
    pytest.importorskip("xarray").Dataset(contents).to_netcdf("a.nc", engine="h5netcdf")
    return "a.nc", {}


def text():
    Path("a.csv").write_text("\n".join(",".join(map(str, row)) for row in [HEADER, *TABLE]))
    return "a.csv", {}


def analyser_log():
    header = "Freq(Hz),S11(REAL),S11(IMAG),S21(REAL),S21(IMAG)"
    np.savetxt("a.csv", np.array(TABLE)[:, 1:], delimiter=",", header=header, comments="")
    return "a.csv", {}


def workbook():
    book = openpyxl.Workbook()
    for row in [HEADER, *TABLE]:
        book.active.append(row)
    book.save("a.xlsx")
    return "a.xlsx", {}


def parquet():
    arrow, library = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    library.write_table(arrow.table(list(np.transpose(TABLE)), HEADER), "a.parquet")
    return "a.parquet", {}


def far_field():
    heading = '#"Theta" "Phi" "Re(Etheta)" "Im(Etheta)" "Re(Ephi)" "Im(Ephi)"'
    blocks = [f"#Frequency: {f}\n{heading}\n80 {p} {a} {b} {c} {d}\n" for p, f, a, b, c, d in TABLE]
    Path("a.ffe").write_text("\n".join(blocks))
    return "a.ffe", {}


def recorded_pulses(lines=MOVING):
    pairs = np.stack([lines.real, lines.imag], axis=-1).tolist()
    Path("a.jsonl").write_text("\n".join(json.dumps({"track": 1, "profile": p}) for p in pairs))
    return "a.jsonl", NAMED


def recorded_bursts():
    return recorded_pulses(MOVING[None])


WRITERS = [npy, npz, fmcw, matlab, matlab_4, hdf5, netcdf, text, analyser_log, workbook, parquet]


@pytest.mark.parametrize("write", [*WRITERS, far_field, recorded_pulses, recorded_bursts])
def test_a_walking_target_equals_a_still_one(write):
    path, options = write()
    data = read(path, pulses=PULSES, **options)
    assert (data.profiles.shape, data.pulses, data.coherent) == ((1, 2, CELLS), PULSES, True)
    np.testing.assert_allclose(data.profiles[0], STILL, atol=0.1)
    if "channels" not in options:
        second = read(path, pulses=PULSES, channels=data.channels[1], **options)
        np.testing.assert_allclose(second.profiles[0], STILL[1], atol=0.1)


def test_real_beat_samples_of_a_walking_target():
    def beats(walk):
        time = np.linspace(-0.5, 0.5, PULSES)[:, None]
        return 2048 + 3 * np.cos(
            2 * np.pi * (20 + walk * time) * np.arange(-64, 64) / 128 + 9 * time
        )

    np.save("a.npy", beats(4))
    (profile,) = read("a.npy", units="fmcw", pulses=PULSES).profiles
    assert (profile.argmax(), profile[0]) == (20, pytest.approx(0, abs=0.05))
    np.testing.assert_allclose(profile, read_profile(beats(0)[0], "fmcw"), atol=0.1)


def test_a_touchstone_file_is_one_pulse(refused):
    pytest.importorskip("skrf")
    first = np.array(TABLE)[:CELLS, 1:]
    np.savetxt("a.s2p", np.c_[first, first[:, 1:]], header="Hz S RI R 50")
    refused("a.s2p", "has 1 pulses", pulses=PULSES)
