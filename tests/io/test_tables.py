"""Text files, workbooks and Parquet, as people and their programs write them."""

from pathlib import Path

import numpy as np
import openpyxl
import pytest

from rangeguard.io import read

HEADER = ["label", *(f"cell_{cell}" for cell in range(50))]


@pytest.fixture
def rows(x, names):
    return [HEADER, *([name, *profile] for name, profile in zip(names, x.tolist(), strict=True))]


def text_of(rows):
    return "".join(",".join(map(str, row)) + "\n" for row in rows)


def written(text, name="a.csv"):
    Path(name).write_text(text, encoding="utf-8", newline="")
    return name


def workbook(**sheets):
    book = openpyxl.Workbook(write_only=True)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save("a.xlsx")
    return "a.xlsx"


SPELLINGS = {
    "plain": lambda text: text,
    "tabs": lambda text: text.replace(",", "\t"),
    "spaces": lambda text: text.replace("B 2", '"B 2"').replace(",", "   "),
    "space after comma": lambda text: text.replace(",", ", "),
    "decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "quoted decimal commas": lambda text: (
        '"'
        + text.replace(",", '";"').replace("\n", '"\n"')[:-1].replace(".", ",").replace(";", ",")
    ),
    "Windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "old Mac": lambda text: text.replace("\n", "\r"),
    "titles": lambda text: "sep=,\nTrial 7, day 2\nBandwidth,400\n\n" + text,
    "blank rows": lambda text: text.replace("\nB", "\n\n" + "," * 50 + "\n  \nB"),
    "comments": lambda text: "# " + text.replace("\nB", "\n# second, calm day\nB", 1),
    "units row": lambda text: text.replace("\n", "\n-" + ",V" * 50 + "\n", 1),
    "upper case": lambda text: text.upper().replace("\nF15", "\nf15", 1),
    "trailing commas": lambda text: text.replace("\n", ",\n"),
    "indented table": lambda text: ",," + text.replace("\n", "\n,,"),
    "no header": lambda text: text.partition("\n")[2],
    "header repeated": lambda text: text.replace("\nB", "\n" + text_of([HEADER]) + "B", 1),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_spellings_of_one_table(rows, x, names, reads_as, spelling):
    reads_as(written(SPELLINGS[spelling](text_of(rows))), x, names)


@pytest.mark.parametrize("header", [range(50), range(1, 51), np.arange(50).round(2) * 0.375 - 9])
def test_header_of_numbers_is_not_a_profile(x, reads_as, header):
    reads_as(written(text_of([header, *x[:20], header, *x[20:]])), x)


def test_two_rows_of_numbers_above_the_data(x, reads_as):
    reads_as(written(text_of([range(50), np.arange(50) * 0.3, *x])), x)


def test_header_that_omits_the_label(rows, x, names, reads_as):
    reads_as(written(text_of([HEADER[1:], *rows[1:]])), x, names)
    reads_as(written(text_of([HEADER[1:], *([*row[1:], row[0]] for row in rows[1:])])), x, names)


def test_data_frame_with_its_index(x, names, reads_as):
    rows = [[index, *x[index], names[index]] for index in (30, 2, 17)]
    table = text_of([["", *range(50), "Class"], *rows])
    reads_as(written(table), x[[30, 2, 17]], ["B 2", "F15", "B 2"])


def test_named_columns_in_any_order(x, names, reads_as):
    columns = {f"bin{cell}": x[:, cell] for cell in range(50)}
    columns |= {"Target type": names, "track_id": np.arange(40) // 8 + 2**60, "gain": x[:, 0]}
    columns |= {"Aspect (deg)": x[:, 1], "time": [f"10:{row:02}" for row in range(40)]}
    order = sorted(columns)
    path = written(text_of([order, *zip(*map(columns.get, order), strict=True)]))
    data = reads_as(path, x, names)
    assert data.tracks[8] == str(2**60 + 1)
    np.testing.assert_array_equal(data.aspect_deg, x[:, 1])
    assert read(path, labels="TIME").labels[3] == "10:03"


def test_profiles_in_columns_beside_a_range_axis(x, names, reads_as):
    rows = np.column_stack([np.arange(50) * 0.3, x.T])
    reads_as(written(text_of([["Range (m)", *names], *rows])), x, names)
    reads_as(written(text_of(rows[:, :2])), x[:1])


@pytest.mark.parametrize("mark", ".,")
def test_one_profile_down_a_column(x, reads_as, mark):
    reads_as(written(text_of(x[:1].T).replace(".", mark)), x[:1])


@pytest.mark.parametrize(
    ("form", "separator"),
    [
        ("{}{:+}i", ","),
        (" ({}{:+}j)", " "),
        ("{} - {}i", "   "),
        ("({}+-{}j)", ","),
        ("{} + {}i", "\t"),
    ],
)
def test_complex_numbers(x, reads_as, form, separator):
    lines = [separator.join(form.format(3 * v, 4 * v) for v in row) for row in x[:5]]
    reads_as(written("\n".join(lines)), 5 * x[:5])


def test_labels_that_look_like_numbers(x, reads_as):
    names = ["737", "A320", "1_2", "2S1"] * 10
    reads_as(written(text_of([*row, name] for name, row in zip(names, x, strict=True))), x, names)


@pytest.mark.parametrize("mark", ["", "NaN", "N/A", "#DIV/0!", "inf"])
@pytest.mark.parametrize("row", [0, 20])
def test_missing_value_makes_a_bad_row(rows, mark, row):
    rows[row + 1][5] = mark
    for table in (rows, rows[1:]):
        data = read(written(text_of(table)))
        assert (len(data), list(data.bad_rows())) == (40, [row])


@pytest.mark.parametrize("mark", ["", "nan"])
def test_first_row_with_every_value_missing_is_kept(rows, mark):
    rows[1][1:] = [mark] * 50
    for table in (rows, rows[1:]):
        data = read(written(text_of(table)))
        assert (len(data), list(data.bad_rows())) == (40, [0])


def test_faults_name_the_line(rows, refused):
    rows += [list(row) for row in rows[1:] * 6]
    refused(written(text_of([*rows, rows[1][:30]])), "a.csv", "line 282 has 30 values")
    refused(written(text_of([*rows, [*rows[1], 7]])), "line 282 has 52 values")
    refused(written(text_of([*rows, ["Total", *rows[1][1:]]])), "'Total' row")
    for cell in ("1.2x\x1b", '"1,234"'):
        rows[250][7] = cell
        refused(written(text_of(rows)), "line 251, column 7", cell[1:4])


def test_thousands_are_not_taken_for_decimals(x, refused):
    table = "\n".join(";".join(f"{round(v * 1000):,}" for v in row) for row in x)
    refused(written(table), "thousands")
    refused(written(table.replace(",", ".")), "thousands")


@pytest.mark.parametrize("marks", [",.", ".,", "\N{NO-BREAK SPACE},", "'."])
def test_thousands_beside_decimals(x, reads_as, marks):
    table = "\n".join(";".join(f"{v * 1000:,.1f}" for v in row) for row in x)
    reads_as(written(table.translate(str.maketrans(",.", marks))), x * 1000)


def test_named_one_hot_columns(x, reads_as):
    codes = np.arange(40) % 3
    header = ["is_a", "is_b", "is_c", *HEADER[1:]]
    reads_as(written(text_of([header, *np.column_stack([np.eye(3)[codes], x])])), x, codes)


@pytest.mark.parametrize(
    ("text", "cause"), [("", "empty"), ("\n  \n", "empty"), (text_of([HEADER]), "no data")]
)
def test_no_data(refused, text, cause):
    refused(written(text), "a.csv", cause)


def test_other_encoding(rows, refused):
    Path("a.csv").write_text(text_of(rows), "utf-16")
    refused("a.csv", "UTF-8")


def test_workbook_reads_as_the_text_does(rows, x, names, reads_as):
    as_text = [[None, *map(str, row)] for row in rows]
    reads_as(workbook(Data=rows), x, names)
    reads_as(workbook(Notes=[["Calm sea"]], Empty=[], Data=[[], ["Trial", 7], *as_text]), x, names)
    labels = [["Label"], *([name] for name in names)]
    reads_as(workbook(Data=x.tolist(), Key=labels), x, names)


def test_workbook_with_a_sheet_per_type(x, reads_as, refused):
    path = workbook(F15=x[:5].tolist(), B2=x[5:10].tolist())
    refused(path, "F15 (5 x 50), B2 (5 x 50)", "--variable")
    reads_as(path, x[:10], ["F15"] * 5 + ["B2"] * 5, variable="*")


def test_workbook_fault_names_the_sheet_and_row(rows, refused):
    rows[9][3] = "oops"
    refused(workbook(Data=[[], [], *rows]), "sheet 'Data'", "line 12, column 3")


def test_parquet(x, names, reads_as, refused):
    arrow, parquet = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    labels = arrow.array(names).dictionary_encode()
    wide = {str(cell): x[:, cell] for cell in range(50)} | {"__index_level_0__": range(40)}
    for columns in (wide, {"hrrp": x.tolist(), "snr": x[:, 0]}):
        parquet.write_table(arrow.table({"class": labels, **columns}), "a.parquet", 16)
        reads_as("a.parquet", x, names)
    parquet.write_table(arrow.table({"hrrp": [x[0], None, x[2]]}), "a.parquet")
    assert list(read("a.parquet").bad_rows()) == [1]
    parquet.write_table(arrow.table({"hrrp": [x[0], x[1, :40]]}), "a.parquet")
    refused("a.parquet", "row 1", "40 values")


def test_labels_in_scientific_notation(x, reads_as):
    codes = np.arange(40) // 10 * 5
    header = ",".join(["label", *(f"cell{at}" for at in range(50))])
    np.savetxt("a.csv", np.column_stack([codes, x]), delimiter=",", header=header)
    reads_as("a.csv", x, codes)


@pytest.mark.parametrize(("kinds", "are_labels"), [(30, True), (40, False)])
def test_text_column_is_labels_unless_every_row_differs(x, reads_as, kinds, are_labels):
    names = [f"ship{row % kinds}" for row in range(40)]
    np.savetxt("a.csv", np.column_stack([x, names]), "%s", ",")
    reads_as("a.csv", x, names if are_labels else None)


@pytest.mark.parametrize("heading", ["class", ""])
@pytest.mark.parametrize("position", [700, 1400])
def test_a_label_column_is_found_however_wide_the_table(
    make_profiles, names, reads_as, heading, position
):
    x = np.tile(make_profiles(), 28)
    rows = [[f"c{at}" for at in range(1400)], *x.astype(str).tolist()]
    for row, name in zip(rows, [heading, *names], strict=True):
        row.insert(position, name)
    Path("a.csv").write_text("\n".join(map(",".join, rows)))
    reads_as("a.csv", x[:, :50], names, columns="0:50")
    if heading:
        np.save("b.npy", x[:, :50])
        reads_as("b.npy", x[:, :50], names, labels="a.csv")
