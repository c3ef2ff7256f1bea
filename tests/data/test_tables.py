import csv
import gzip
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_edueval.core.errors import DataError, DataWarning
from pytest_edueval.data.tables import find_separator, read_table
from pytest_edueval.data.text import decode, read_text, read_utf8


@given(st.text(st.characters(codec="utf-8") | st.sampled_from("½+¼×÷±°éèêë∑√\x1b\0")))
def test_valid_utf8_is_never_read_as_anything_else(text):
    decoded = decode(f"id,{text}".encode())
    assert (decoded.text, decoded.guessed_encoding) == (f"id,{text}", None)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_users_file_may_be_marked_and_gzipped(tmp_path, encoding, pack):
    (tmp_path / "a").write_bytes(pack("½ + ¼\r\n".encode(encoding)))
    assert read_text(tmp_path / "a") == "½ + ¼\r\n"


@pytest.mark.parametrize(
    ("text", "encoding", "named"),
    [
        ("id,output\n1,Où est le café ?\n", "cp1252", "cp1252"),
        ("id,output\n1,中国的首都是哪一座城市？\n", "gbk", "gb18030"),
        ("id,output\n1,plain\n", "utf-16-be", "utf_16_be"),
    ],
)
def test_a_guessed_encoding_is_told_and_our_own_files_are_never_guessed(
    tmp_path, text, encoding, named
):
    (tmp_path / "a").write_bytes(text.encode(encoding))
    with pytest.warns(DataWarning, match=f"a: read as {named}"):
        assert read_text(tmp_path / "a") == text
    if not text.isascii():
        with pytest.raises(DataError, match="line 2: this is not UTF-8"):
            read_utf8(tmp_path / "a")


@pytest.mark.parametrize(
    ("text", "separator"),
    [
        ("q,a\nx; y; z,1\nu; v; w,2", ","),
        ("q;a\nHalb von 5?;2,5\nUnd, bitte, von 1?;0,5", ";"),
        ("Eins, zwei, drei\t36\nVier, fünf, sechs\t8", "\t"),
        ("Quiz, term 1\nq;a\nx;2,5", ";"),
        ("q,options,a,note\nx,1|2|3,A\ny,4|5|6,B,new", ","),
        ('Title\nq,a\n"' + "|1|2|\n" * 60 + '",x', ","),
        ("text\nOne line.\nAnother; longer.", ","),
    ],
)
def test_the_separator_is_the_one_that_splits_the_most_rows(text, separator):
    assert find_separator(text) == separator


@given(
    st.sampled_from("\t;|,"),
    st.lists(st.lists(st.text('a \n\t;|,"'), min_size=2, max_size=2), max_size=4),
)
def test_a_table_is_read_as_it_was_written(tmp_path_factory, separator, body):
    rows = [["id", "one", "two"], *([str(n), *cells] for n, cells in enumerate(body))]
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows(rows)
    path = tmp_path_factory.getbasetemp() / "table.csv"
    path.write_bytes(text.getvalue().encode())
    assert [cells for _, cells in read_table(path, trim=False).rows] == rows


def test_tabs_without_quoting_may_start_a_cell_with_a_quotation(tmp_path):
    (tmp_path / "a.tsv").write_text('q\ta\n"Hi," she said\t1\n')
    assert read_table(tmp_path / "a.tsv").rows[1] == (2, ['"Hi," she said', "1"])
