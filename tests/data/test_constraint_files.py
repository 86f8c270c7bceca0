import csv

import pytest

from ccjax import InputError, data

IDS = ["007", "008", "cats/a.jpg"]
PAIRS = [(0, 1, True), (1, 2, False)]


@pytest.fixture
def file(tmp_path):
    def file(text, codec="utf-8"):
        (tmp_path / "known.csv").write_bytes(text.encode(codec))
        return tmp_path / "known.csv"

    return file


@pytest.mark.parametrize("words", ["yes No", "TRUE false", "1 0", "1 -1", "ml CL", "1.0 0.0"])
def test_answers_in_any_spelling(file, words):
    text = "id_a,id_b,same\n007,008,{}\n008,cats/a.jpg,{}\n".format(*words.split())
    assert data.read_pairs(file(text), IDS) == PAIRS


@pytest.mark.parametrize(
    "text",
    [
        "007,008,yes\n008,cats/a.jpg,no\n",
        "My pairs\n\nID A;ID B;Same\n007;008;yes\n;;\n008;cats/a.jpg;no\n",
        "same\tnote\tid_b\tid_a\nmust-link\thm\t008\t007\ncannot link\t\tcats/a.jpg\t008\n",
        "id_a,id_b,same\n7,8.0,yes\n8,cats\\a.jpg,no\n7,cats/a.jpg,\n",
    ],
)
@pytest.mark.parametrize("codec", ["utf-8", "utf-16"])
def test_layouts(file, text, codec):
    assert data.read_pairs(file(text, codec), IDS) == PAIRS


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id_a,id_b,same\n007,9,yes\n", "row 2: no item has the id '9'"),
        ("id_a,id_b,same\n007,008,maybe\n", "row 2: 'maybe' is not an answer"),
        ("id_a,id_b,different\n007,008,yes\n", "needs the columns id_a,id_b,same"),
        ("id_a,id_b,same\n007,007,no\n", "differ from itself"),
        ("id_a,id_b,same\n007,008,0\n007,cats/a.jpg,-1\n", "both 0 and -1"),
        ("", "is empty"),
    ],
)
def test_mistakes_are_named(file, text, message):
    with pytest.raises(InputError, match=message):
        data.read_pairs(file(text), IDS)


def test_an_id_without_its_zeros_must_be_unambiguous(file):
    with pytest.raises(InputError, match="could be '07' or '007'"):
        data.read_pairs(file("id_a,id_b,same\n7,1,yes\n"), ["07", "007", "1"])


def test_labels(file):
    text = "id,label\n007,Cat\n008,cat \ncats/a.jpg,\n"
    assert data.read_labels(file(text), IDS) == {0: "Cat", 1: "Cat"}
    with pytest.raises(InputError, match="both 'cat' and 'dog'"):
        data.read_labels(file("id,label\n007,cat\n007,dog\n"), IDS)


def test_written_text_is_no_formula_and_reads_back(tmp_path):
    ids = ["=1+1", "'=1+1", "+AGE-", "-3", "@x", "\tx", " x", "x", 'a,"b"', "a;=b", "a\nb", "é表"]
    ids += ["a\rb", "#1", "~{", "```"]
    path = tmp_path / "answers.csv"
    pairs = [(at, (at + 1) % len(ids), at % 2 == 0) for at in range(len(ids))]
    for chosen in (pairs, *([pair] for pair in pairs)):
        data.write_csv(path, ["id_a", "id_b", "same"], [(ids[i], ids[j], s) for i, j, s in chosen])
        assert data.read_pairs(path, ids) == chosen
        with path.open(newline="", encoding="utf-8") as file:
            cells = {cell for row in csv.reader(file) for cell in row} - {"-3"}
        assert not any(cell.startswith(tuple("=+-@\t")) for cell in cells)


def test_a_failed_write_keeps_the_old_file(tmp_path):
    def rows():
        yield ["new"]
        raise OSError(28, "No space left on device")

    data.write_csv(tmp_path / "a.csv", ["id"], [["old"]])
    with pytest.raises(InputError, match="No space left"):
        data.write_csv(tmp_path / "a.csv", ["id"], rows())
    assert [path.read_text() for path in tmp_path.iterdir()] == ["id\nold\n"]
