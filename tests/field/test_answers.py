import csv

import numpy as np
import pytest

from rangeguard import Profiles, RangeguardError
from rangeguard.field.answers import with_answers, write_questions
from rangeguard.field.labels import answers_of

TYPES = ["BMP2", "T72"]
FIELD = Profiles(np.ones((5, 32)), tracks=["007", "007", "=1+1", "Süd 2", "12"])


def read(tmp_path, text, field=FIELD):
    path = tmp_path / "answers.csv"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return with_answers(field, path, TYPES).labels.tolist()


def test_the_table_stays_text_and_comes_back(tmp_path):
    path = tmp_path / "ask.csv"
    write_questions(path, FIELD.replace(labels=["", "", "", "", "@home"]), ["=1+1", "Süd 2"])
    rows = list(csv.reader(path.read_text("utf-8-sig").splitlines()))
    assert rows[1:3] == [["12", "'@home", "4", "1"], ["'=1+1", "", "2", "1"]]
    filled = path.read_bytes().replace(b"+1,", b"+1,T72")
    assert read(tmp_path, filled) == ["", "", "T72", "", "@home"]


@pytest.mark.parametrize(
    "text",
    [
        "track,label\n007,T72\n12,truck\n",
        "\ufeffDay 1;;\r\n\r\nNote;Label ;Track\r\nok;t-72;7\r\n;truck;12.0\r\n;?;Süd 2\r\n;;\r\n",
        'Track ID\tType\n"007"\t T72 \n12\ttruck\n12\tTruck\n=1+1\n',
    ],
)
def test_as_people_save_it(tmp_path, text):
    assert read(tmp_path, text) == ["T72", "T72", "", "", "truck"]


def test_a_workbook(tmp_path):
    book = pytest.importorskip("openpyxl").Workbook()
    sheet = book.create_sheet()
    for row in (["track", "label"], [7, "T72"], [12, 3]):
        sheet.append(row)
    book.save(tmp_path / "answers.xlsx")
    assert with_answers(FIELD, tmp_path / "answers.xlsx").labels.tolist() == [
        *("T72", "T72", "", "", "3")
    ]


def test_answers_overrule_the_datas_labels_and_strays_are_named(tmp_path):
    field = FIELD.replace(labels=["BMP2", "", "BMP2", "", ""])
    with pytest.warns(UserWarning, match=r"'02-Jan' \(line 3\)"):
        labels = read(tmp_path, "track,label\n007,T72\n02-Jan,T72\n", field)
    assert labels == ["T72", "T72", "BMP2", "", ""]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("track,label\n12,T72\n12,BMP2\n", "line 3 calls track '12'"),
        ("track,label\n99,T72\n", "names no track"),
        ("track,label\n12,\n", "is blank"),
        ("12,T72\n", "headings"),
        ("track,label\nSüd 2,T72\n".encode("cp1252"), "CSV UTF-8"),
    ],
)
def test_refusals(tmp_path, text, cause):
    with pytest.raises(RangeguardError, match=cause):
        read(tmp_path, text)


def test_what_labels_allow():
    answers = answers_of(np.array(["", "T72", "Friend", "truck"]), np.array(TYPES))
    assert answers.astype(int).tolist() == [[0, 0, 0], [0, 1, 0], [1, 1, 0], [0, 0, 1]]
