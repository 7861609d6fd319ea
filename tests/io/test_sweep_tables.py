"""Analysers' and solvers' tables: a row per frequency, or per frequency and direction."""

import pickle
from pathlib import Path

import h5py
import numpy as np
import pytest
from scipy.io import savemat

from rangeguard.io import read

STEPS = np.arange(64)
HERTZ = 9e9 + 5e6 * STEPS


def echo(cell, gain=3):
    """The sweep of a reflector whose peak belongs in this cell."""
    return gain * np.exp(-2j * np.pi * (cell - 32) * STEPS / 64 + 0.4j)


def save(header, *columns):
    rows = (",".join(map(str, row)) for row in zip(*columns, strict=True))
    Path("a.csv").write_text("\n".join([header, *rows]), "utf-8")
    return "a.csv"


def peaks(data):
    return data.profiles.argmax(axis=-1).tolist()


WEAK = echo(42, 0.01)
DECIBELS, DEGREES, UNWRAPPED = np.full(64, -40), np.angle(WEAK, True), np.unwrap(np.angle(WEAK))


@pytest.mark.parametrize(
    ("header", "first", "second"),
    [
        ("S21 Log Mag(dB),S21 Phase(deg)", DECIBELS, DEGREES),
        ("S21 Lin Mag(U),S21 Phase(\N{DEGREE SIGN})", abs(WEAK), DEGREES),
        ('"dB20(S(2,1)) []","cang_deg(S(2,1)) [deg]"', DECIBELS, np.degrees(UNWRAPPED)),
        ("mag(E) [V],ang_rad(E) [rad]", abs(WEAK), UNWRAPPED),
        ("db:Trc1_S21,ang:Trc1_S21", DECIBELS, DEGREES),
        ("Magnitude / dB,Phase / rad", DECIBELS, UNWRAPPED),
        ("Magnitude,Phase", DECIBELS, DEGREES),
        ("Magnitude,Angle", abs(WEAK), np.angle(WEAK)),
    ],
)
def test_each_spelling_of_magnitude_and_phase(header, first, second):
    (profile,) = read(save(f"Freq(Hz),{header}", HERTZ, first, second)).profiles
    assert (profile.argmax(), profile.max()) == (42, pytest.approx(0.01))


def test_unwrapped_phase_without_a_unit_is_a_question(refused):
    refused(save("Freq,Magnitude,Phase", HERTZ, abs(WEAK), UNWRAPPED), "'Phase'", "deg or rad")


def test_variables_declare_their_units_too():
    savemat("a.mat", {"freq": HERTZ, "mag_dB": DECIBELS, "phase_rad": UNWRAPPED})
    assert read("a.mat").profiles[0, 42] == pytest.approx(0.01)


def test_each_pair_has_its_own_format_and_is_a_channel(refused):
    header = "Freq(Hz),S11(REAL),S11(IMAG),S21(DB),S21(DEG),S22(MAG),S22(RAD),S12(RE),S12(IM)"
    strong, zeros = echo(20), 0 * STEPS
    save(
        header,
        HERTZ,
        strong.real,
        strong.imag,
        DECIBELS,
        DEGREES,
        abs(WEAK),
        UNWRAPPED,
        zeros,
        zeros,
    )
    data = read("a.csv")
    assert (data.channels, peaks(data)) == (("S11", "S21", "S22", "S12"), [[20, 42, 42, 0]])
    assert data.profiles[0].max(axis=1) == pytest.approx([3, 0.01, 0.01, 0])
    np.testing.assert_array_equal(read("a.csv", channels="S21").profiles, data.profiles[:, 1])
    refused("a.csv", "S11, S21, S22, S12", channels="S31")


def test_pairs_under_one_heading_are_so_many_sweeps():
    a, b = echo(20), echo(40)
    assert peaks(read(save("Freq,Re,Im,Re,Im", HERTZ, a.real, a.imag, b.real, b.imag))) == [20, 40]


def long_table(directions, order=None):
    """Columns of theta, phi, frequency and field. Direction k has its reflector in cell 40 + k."""
    theta, phi = np.repeat(directions, 64, axis=0).T
    field = np.hstack([echo(40 + k) for k in range(len(directions))])
    columns = np.array([theta, phi, np.tile(HERTZ / 1e9, len(directions)), field.real, field.imag])
    return columns if order is None else columns[:, order]


LONG = "IWaveTheta [deg],IWavePhi [deg],Freq [GHz],re(Field) [],im(Field) []"
DIRECTIONS = [(80, 0), (80, 5), (70, 0)]


@pytest.mark.parametrize("order", [None, np.arange(192).reshape(3, 64).T[::-1].ravel()])
def test_long_table_in_any_order(order):
    data = read(save(LONG, *long_table(DIRECTIONS, order)))
    assert (peaks(data), data.cell_m) == ([40, 41, 42], pytest.approx(0.4684, abs=1e-4))
    assert (data.aspect_deg.tolist(), data.elevation_deg.tolist()) == ([0, 5, 0], [10, 10, 20])
    assert data.labels is None


def test_one_direction():
    data = read(save(LONG, *long_table([(80, 7)])))
    assert (peaks(data), data.aspect_deg.tolist()) == ([40], [7])


def test_theta_past_a_pole_looks_from_the_other_side():
    data = read(save(LONG, *long_table([(-80, 10), (280, 200), (100, 30)])))
    assert data.aspect_deg.tolist() == [190, 20, 30]
    assert data.elevation_deg.tolist() == [10, 10, -10]


def test_long_table_with_labels_polarisations_and_a_counter():
    _, _, *sweeps = long_table([(0, 0)] * 4)
    keys = [np.repeat(each, 64) for each in (["F15", "F15", "B2", "B2"], ["HH", "VV"] * 2, [1] * 4)]
    data = read(save("n,type,pol,scale,Freq,Re,Im", np.arange(256), *keys, *sweeps))
    assert (peaks(data), data.channels) == ([[40, 41], [42, 43]], ("HH", "VV"))
    assert data.labels.tolist() == ["F15", "B2"]


def test_a_turntables_angle_is_no_phase(refused):
    _, angle, hertz, real, imaginary = long_table([(0, 10), (0, 20)])
    field = real + 1j * imaginary
    save("Freq,Angle,Magnitude,Phase", hertz, angle, abs(field), np.angle(field, True))
    assert (peaks(data := read("a.csv")), data.aspect_deg.tolist()) == ([40, 41], [10, 20])
    refused(save("Freq,Angle,Magnitude", hertz, angle, abs(field)), "Magnitude and Phase")


def test_a_gap_in_a_long_table_is_named(refused):
    save(LONG, *np.delete(long_table(DIRECTIONS), 70, axis=1))
    refused("a.csv", "from row 64", "63 of 64")


@pytest.mark.parametrize(
    "options", [{}, {"units": "db"}, {"units": "amplitude", "orientation": "columns"}]
)
def test_a_cut_against_angle_is_no_profile(refused, options):
    phi, fixed = np.arange(90) / 2, np.full(90, 1e10)
    level = -20 + 5 * np.random.default_rng(0).normal(size=90)
    np.savetxt("a.txt", np.c_[fixed, 0 * phi + 90, phi, level])
    np.save("a.npy", np.c_[phi, level])
    for path in ("a.txt", "a.npy"):
        refused(path, "not range profiles", **options)
    refused(save("Phi [deg],RCS", phi, level), "'Phi [deg]'", **options)
    refused(save("Freq,RCS", fixed, level), "'Freq'", **options)
    refused(save("Freq,Phi,Re,Im", fixed, phi, level, level), "1 distinct", **options)


def far_field(*solutions, headings=1):
    """Each solution is a configuration, an incident direction, and its observed directions."""
    lines = ["##File Type: Far field"]
    for configuration, incident, observed in solutions:
        for step, hertz in enumerate(HERTZ):
            lines += [f"\n#Configuration Name: {configuration}", f"#Frequency: {hertz}"]
            lines += [f"#Incident Wave Direction: {incident}", f"#No. of Header Lines: {headings}"]
            lines += ['#"Theta" "Phi" "Re(Etheta)" "Im(Etheta)" "Re(Ephi)" "Im(Ephi)"']
            lines += ['#"[deg]" "[deg]" "[V]" "[V]" "[V]" "[V]"'] * (headings - 1)
            for theta, phi, cell in observed:
                lines += [f" {theta} {phi} {echo(cell)[step].real} {echo(cell)[step].imag} 0 0"]
    Path("a.ffe").write_text("\n".join(lines))
    return "a.ffe"


def test_feko_with_two_lines_of_headings():
    data = read(far_field(("A", (-80, 0), [(-80, 0, 40)]), headings=2), channels="Etheta")
    assert (peaks(data), data.aspect_deg[0], data.elevation_deg[0]) == ([40], 180, 10)


def test_feko_configurations_are_a_question(refused):
    many = [("Vertical", (80, phi), [(80, phi, 40)]) for phi in range(5)]
    path = far_field(*many, ("Horizontal", (80, 9), [(80, 9, 50)]))
    refused(path, "Vertical (5 x 2 x 64)", "Horizontal (1 x 2 x 64)", "--variable")
    data = read(path, variable="Horizontal", channels="Etheta")
    assert (peaks(data), data.aspect_deg.tolist()) == ([50], [9])
    assert read(path, variable="*").aspect_deg.tolist() == [0, 1, 2, 3, 4, 9]
    refused(far_field(many[0], many[0]), "two fields for one direction")


def test_feko_keeps_only_the_backscatter(refused):
    looks = [(80, 0, 40), (80, 90, 41), (-80, 0, 42)]
    data = read(far_field(("A", (80, 90), looks), ("A", (80, 180), looks)), channels="Etheta")
    assert (peaks(data), data.aspect_deg.tolist()) == ([41, 42], [90, 180])
    refused(far_field(("A", (80, 45), looks)), "only bistatic")


def pandas_table(group, index, columns):
    """The layout of `to_hdf(format="table")`, in which a column's name is a pickle."""
    group.attrs["pandas_type"] = np.bytes_("frame_table")
    fields = {"index": np.arange(len(index[0][1]))} | dict(index)
    fields |= {f"values_block_{at}": each[:, None] for at, each in enumerate(columns.values())}
    rows = np.empty(len(fields["index"]), [(k, v.dtype, v.shape[1:]) for k, v in fields.items()])
    for field, values in fields.items():
        rows[field] = values
    group["table"], group["_i_table/Freq/sorted"] = rows, np.ones((40, 64))
    for field, name in zip(list(fields)[1:], [*dict(index), *columns], strict=True):
        group["table"].attrs[f"{field}_kind"] = np.bytes_(pickle.dumps([name], 0))


def pandas_fixed(group, index, columns):
    group.attrs.update(pandas_type=np.bytes_("frame"), nblocks=1, axis1_nlevels=len(index))
    for at, (name, values) in enumerate(index):
        group[f"axis1_level{at}"], group[f"axis1_label{at}"] = np.unique(values, False, True)
        group[f"axis1_level{at}"].attrs["name"] = np.bytes_(name)
    group["block0_items"] = np.array(list(columns), "S")
    group["block0_values"] = np.column_stack(list(columns.values()))


@pytest.mark.parametrize("write", [pandas_table, pandas_fixed])
def test_long_table_as_pandas_stores_it(write, refused):
    theta, phi, hertz, real, imaginary = long_table(DIRECTIONS)
    index = [("Freq", hertz), ("Phi", phi), ("Theta", theta), ("type", np.array([b"B2"] * 192))]
    with h5py.File("a.h5", "w") as file:
        write(
            file.create_group("df"),
            index,
            {"HH": real + 1j * imaginary, "VV": real - 1j * imaginary},
        )
    data = read("a.h5")
    assert (peaks(data), data.channels) == ([[40, 24], [41, 23], [42, 22]], ("HH", "VV"))
    assert (data.aspect_deg.tolist(), data.labels.tolist()) == ([0, 5, 0], ["B2"] * 3)
    for link in (h5py.SoftLink("/x"), h5py.ExternalLink("other.h5", "x")):
        with h5py.File("a.h5", "a") as file:
            file["df/more"] = link
        refused("a.h5", "another file")
        with h5py.File("a.h5", "a") as file:
            del file["df/more"]


def test_pickles_in_a_pandas_table_are_never_loaded():
    _, phi, hertz, real, imaginary = long_table(DIRECTIONS[:2])
    with h5py.File("a.h5", "w") as file:
        pandas_table(
            file.create_group("df"), [("Freq", hertz), ("Phi", phi)], {"E": real + 1j * imaginary}
        )
        file["df/table"].attrs["values_block_0_kind"] = np.bytes_(b"cos\nmkdir\n(Vran\ntR.")
    assert peaks(read("a.h5")) == [40, 41]
    assert not Path("ran").exists()
