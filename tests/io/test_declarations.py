"""What a file declares is obeyed: instruments' and solvers' formats, and MATLAB's objects."""

import struct
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest
from scipy.io import savemat

from rangeguard.io import read

HERTZ = 9e9 + 5e6 * np.arange(64)
CELL_M = 299_792_458 / (2 * 64 * 5e6)
# A reflector of amplitude 3, ten cells beyond the reference range.
ECHO = 3 * np.exp(-4j * np.pi * HERTZ * 10 * CELL_M / 299_792_458)


def assert_reflector(data, rows=1):
    assert data.profiles.reshape(-1, 64).argmax(axis=1).tolist() == [42] * rows
    assert data.profiles.flat[42] == pytest.approx(3, rel=1e-3)
    assert data.cell_m == pytest.approx(CELL_M)


PAIRS = {
    "RI": (ECHO.real, ECHO.imag),
    "MA": (abs(ECHO), np.angle(ECHO, deg=True)),
    "DB": (20 * np.log10(abs(ECHO)), np.angle(ECHO, deg=True)),
}


@pytest.mark.parametrize("form", PAIRS)
def test_touchstone(form):
    pytest.importorskip("skrf")
    np.savetxt("a.s1p", np.c_[HERTZ / 1e6, *PAIRS[form]], header=f"MHz S {form} R 50")
    assert_reflector(read("a.s1p"))


def test_touchstone_ports_keep_the_order_of_the_file():
    pytest.importorskip("skrf")
    pairs = [gain * part for gain in (1, 2, 3, 4) for part in PAIRS["RI"]]
    np.savetxt("a.s2p", np.c_[HERTZ, *pairs], header="Hz S RI R 50")
    data = read("a.s2p")
    assert data.channels == ("S11", "S21", "S12", "S22")
    assert data.profiles[0, :, 42] == pytest.approx([3, 6, 9, 12])
    assert read("a.s2p", channels="S21").profiles[:, 42] == pytest.approx([6])


@pytest.mark.parametrize("kind", "YGH")
def test_touchstone_of_other_parameters_is_refused(refused, kind):
    pytest.importorskip("skrf")
    pairs = [gain * part for gain in (1, 2, 3, 4) for part in PAIRS["RI"]]
    np.savetxt("a.s2p", np.c_[HERTZ, *pairs], header=f"Hz {kind} RI R 50")
    refused("a.s2p", f"{kind} parameters", "export S")


def test_missing_library_is_named(refused, monkeypatch):
    Path("a.s1p").write_text("# Hz S RI R 50")
    monkeypatch.setitem(sys.modules, "skrf.io.touchstone", None)
    refused("a.s1p", "[touchstone]")


@pytest.mark.parametrize(
    ("form", "heads"), [("RI", "REAL IMAG"), ("MA", "MAG DEG"), ("DB", "DB DEG")]
)
def test_analyser_csv(form, heads):
    header = "!CSV A.01.01\n!Maker,Model,Serial,1.0\n\nBEGIN CH1_DATA\nFreq(Hz),S21({}),S21({})"
    header = header.format(*heads.split())
    table = np.c_[HERTZ, *PAIRS[form]]
    np.savetxt("a.csv", table, delimiter=",", header=header, footer="END", comments="")
    assert_reflector(read("a.csv"))


def test_analyser_comment_is_no_heading():
    rows = "".join(f"{f},{z.real},{z.imag},\n" for f, z in zip(HERTZ, ECHO, strict=True))
    Path("a.csv").write_text("!Maker,Model,Serial,1.0\nFreq(Hz),S21(REAL),S21(IMAG),\n" + rows)
    assert_reflector(read("a.csv"))


def test_magnitudes_against_frequency_are_no_profile(x, refused, reads_as):
    np.savetxt("a.csv", np.c_[HERTZ[:50], x[0]], delimiter=",", header="Freq [Hz],mag(S11)")
    refused("a.csv", "no phase")
    refused("a.csv", "without phase", units="sweep")
    reads_as("a.csv", x[:1], units="amplitude")
    savemat("a.mat", {"echo": x, "freq": HERTZ[:50]})
    reads_as("a.mat", x)


def test_far_field():
    lines = ["##File Type: Far field", "** exported"]
    for hertz, echo in zip(HERTZ, ECHO, strict=True):
        lines += ["", "#Request Name: F1", f"#Frequency:  {hertz:.8E}", "#No. of Header Lines: 1"]
        lines += ['#  "Theta" "Phi" "Re(Etheta)" "Im(Etheta)" "Re(Ephi)" "Im(Ephi)" "RCS(Total)"']
        lines += [
            f"  85 {phi} {echo.real} {echo.imag} {-echo.imag / 2} {echo.real / 2} 1"
            for phi in (0, 45)
        ]
    Path("a.ffe").write_text("\n".join(lines))
    assert_reflector(data := read("a.ffe"), rows=4)
    assert (data.aspect_deg.tolist(), data.elevation_deg.tolist()) == ([0, 45], [5, 5])
    assert read("a.ffe", channels="ephi").profiles[:, 42] == pytest.approx([1.5, 1.5])


@pytest.mark.parametrize("step", [1, -1])
def test_direction_of_a_frequency_axis(step):
    savemat("a.mat", {"S": np.outer(ECHO[::step], [1, 1j, -1]), "FGHz": HERTZ[::step] / 1e9})
    assert_reflector(read("a.mat"), rows=3)


def test_uneven_frequencies_are_refused(refused):
    savemat("a.mat", {"S": ECHO, "freq": np.geomspace(1e9, 9e9, 64)})
    refused("a.mat", "'freq' is not evenly spaced")


def test_fmcw_beat_rises_with_range():
    beat = 3 * np.exp(2j * np.pi * 10 * np.arange(64) / 64)
    np.save("a.npy", beat), np.save("real.npy", beat.real)
    assert_reflector(read("a.npy", units="fmcw", cell_size=CELL_M))
    (profile,) = read("real.npy", units="fmcw").profiles
    assert (len(profile), profile.argmax(), profile.max()) == (32, 10, pytest.approx(3, rel=0.01))


@pytest.mark.parametrize("engine", ["scipy", "h5netcdf"])
def test_netcdf(make_profiles, engine):
    xarray = pytest.importorskip("xarray")
    x = make_profiles(50, 50)
    decibels = 20 * np.log10(x) + 70
    decibels[3, 7] = np.nan
    contents = {
        "echo": (("range", "ray"), decibels.T, {"units": "dB"}),
        "azimuth": ("ray", np.linspace(0, np.pi, 50), {"units": "radian"}),
        "label": ("ray", ["F15", "B2"] * 25),
        "range": ("range", 5 + np.arange(50) * 3e-4, {"units": "km"}),
    }
    packing = {"dtype": "i2", "scale_factor": 0.005, "add_offset": 60, "_FillValue": -32768}
    xarray.Dataset(contents).to_netcdf("a.nc", engine=engine, encoding={"echo": packing})
    data = read("a.nc")
    np.testing.assert_allclose(data.profiles, 10 ** (decibels / 20), rtol=1e-3)
    assert (data.cell_m, data.aspect_deg[-1]) == pytest.approx((0.3, 180))
    assert (data.labels[:2].tolist(), list(data.bad_rows())) == (["F15", "B2"], [3])


def test_hdf5_units_and_settings(x, reads_as):
    with h5py.File("a.h5", "w") as file:
        file["echo"], file["session"] = x**2, '{"step_length_m": 0.25}'
        file["echo"].attrs["units"] = "mW"
        file["saturated"] = np.arange(40) % 2 == 0
    assert reads_as("a.h5", x).cell_m == 0.25


def test_hdf5_filter_from_a_plug_in(x):
    plugin = pytest.importorskip("hdf5plugin")
    with h5py.File("a.h5", "w") as file:
        file.create_dataset("x", data=x, **plugin.Zstd())
    script = """if True:
        import os, sys, rangeguard
        os.mkdir("without")
        open("without/hdf5plugin.py", "w").write("raise ImportError")
        sys.path.insert(0, "without")
        try:
            rangeguard.read("a.h5")
        except ValueError as error:
            print(error)
        del sys.path[0]
        print(len(rangeguard.read("a.h5")))"""
    error, count = subprocess.check_output([sys.executable, "-c", script], text=True).splitlines()
    assert ("hdf5plugin" in error, "damaged" in error, count) == (True, False, "40")


def test_octave_hdf5(x, names, reads_as):
    def add(parent, name, kind, value=None):
        group = parent.create_group(name)
        group.attrs["OCTAVE_NEW_FORMAT"], group["type"] = 1, np.bytes_(kind)
        if value is None:
            return group.create_group("value")
        group["value"] = value.T
        return None

    with h5py.File("a.mat", "w") as file:
        add(file, "hrrp", "matrix", x)
        add(
            file,
            "az",
            "range",
            np.array((0.0, 19.5, 0.5), [(k, float) for k in ("base", "limit", "increment")]),
        )
        cells = add(file, "labels", "cell")
        cells["dims"] = [40, 1]
        for row, name in enumerate(names):
            add(cells, f"_{row:02}", "sq_string", np.int8([list(name.encode())]))
    assert reads_as("a.mat", x, names).aspect_deg[[1, -1]].tolist() == [0.5, 19.5]


def test_matlab_level_4(x, reads_as):
    savemat("a.mat", {"hrrp": x, "label": np.arange(40.0) // 20}, format="4")
    reads_as("a.mat", x, np.arange(40) // 20)


@pytest.mark.parametrize("version", ["v7", "v7.3"])
@pytest.mark.parametrize("kind", ["string", "categorical", "table", "cellstr", "struct"])
def test_matlab_objects(x, names, reads_as, kind, version):
    import pandas as pd

    save_to_mat = pytest.importorskip("matio").save_to_mat
    strings = np.array(names, np.dtypes.StringDType())[:, None]
    table = pd.DataFrame(x).add_prefix("cell").assign(label=pd.Categorical(names))
    contents = {
        "string": {"hrrp": x, "who": strings},
        "categorical": {"hrrp": x, "label": pd.Categorical(names)},
        "table": {"trial": table},
        "cellstr": {"trial": table.assign(label=[np.array([name]) for name in names])},
        "struct": {"trial": {"hrrp": x, "label": strings}},
    }
    save_to_mat("a.mat", contents[kind], version=version)
    reads_as("a.mat", x, names)


def test_matlab_files_without_the_library_for_objects(x, names, reads_as, refused, monkeypatch):
    strings = np.array(names, np.dtypes.StringDType())[:, None]
    pytest.importorskip("matio").save_to_mat("a.mat", {"hrrp": x, "label": strings}, version="v7")
    savemat("old.mat", {"hrrp": x}, format="4")
    monkeypatch.setitem(sys.modules, "matio", None)
    refused("a.mat", "'label'", "cellstr", "[matlab]")
    reads_as("a.mat", x, labels="none")
    reads_as("old.mat", x)


def test_char_matrix_of_utf_8_bytes(x, reads_as, refused):
    """As Octave writes it: column by column, with dimensions that count bytes."""

    def element(code, data):
        return struct.pack("<II", code, len(data)) + data + bytes(-len(data) % 8)

    names = ["货船", "Öltank"] * 20
    for codec in ("utf-8", "gb18030"):
        rows = np.array([list(name.encode(codec).ljust(10)) for name in names], "u1")
        parts = (6, struct.pack("<II", 4, 0)), (5, struct.pack("<ii", 40, 10)), (1, b"label")
        body = b"".join(element(*part) for part in (*parts, (16, rows.T.tobytes())))
        savemat("a.mat", {"hrrp": x})
        Path("a.mat").write_bytes(Path("a.mat").read_bytes() + element(14, body))
        reads_as("a.mat", x, names) if codec == "utf-8" else refused("a.mat", "'label'", "Unicode")


def test_unreadable_variable_is_named(x, reads_as):
    np.savez("a.npz", profiles=x, extras=np.array([{}]))
    with pytest.warns(UserWarning, match="'extras' holds pickled"):
        reads_as("a.npz", x)


def test_one_missing_label_in_a_struct_array(x, names, refused):
    names[2] = np.empty((0, 0))
    records = np.array(list(zip(x, names, strict=True)), [("hrrp", object), ("label", object)])
    savemat("a.mat", {"s": records})
    refused("a.mat", "row 2 ", "labels")


def test_parquet_times_bytes_and_partitions(x, names, reads_as):
    arrow, parquet = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    times = arrow.array(np.arange(40) + 10**18 + 1, arrow.timestamp("ns"))
    table = arrow.table({"hrrp": x.tolist(), "taken": times, "label": [n.encode() for n in names]})
    parquet.write_table(table, "a.parquet")
    reads_as("a.parquet", x, names)
    parquet.write_to_dataset(table.set_column(2, "label", [names]), "parts", ["label"])
    reads_as("parts", np.roll(x, -15, axis=0), sorted(names))


@pytest.mark.parametrize("engine", ["scipy", "h5netcdf"])
def test_cfradial_angles_are_the_antennas(x, reads_as, engine):
    xarray = pytest.importorskip("xarray")
    rays = {
        "azimuth": np.arange(40.0),
        "elevation": np.ones(40),
        "antenna_transition": np.zeros(40),
    }
    contents = {"echo": (("time", "range"), x)} | {k: ("time", v) for k, v in rays.items()}
    xarray.Dataset(contents, attrs={"Conventions": "CF/Radial"}).to_netcdf("a.nc", engine=engine)
    assert reads_as("a.nc", x).columns == {}
    assert read("a.nc", aspect="azimuth").aspect_deg[-1] == 39


@pytest.mark.parametrize(
    ("name", "kind"),
    [("a.sigmf-meta", "SigMF"), ("a.sigmf-data", "SigMF"), ("a.STL", "mesh"), ("a.obj", "mesh")],
)
def test_foreign_formats_are_named(x, refused, reads_as, name, kind):
    Path(name).write_text("v 1 2 3\n" * 64)
    refused(name, kind)
    refused(".", name, kind)
    np.save("a.npy", x)
    reads_as(".", x, labels="none")
