"""Question files for tests, and a short form of what is read from them."""

import csv
import io
import json
import re
import shlex
import warnings

from openpyxl import Workbook

from pytest_edueval.benchmarks import questions

TABLE = [
    ["id", "subject", "question", "A", "B", "C", "answer"],
    ["q1", "Science", 'Which, of these, is a "gas giant"?', "Mars", "Saturn", "Earth", "B"],
    ["q2", "Science", "水在标准大气压下的沸点是多少摄氏度？", "五十", "八十", "一百", "一百"],
    ["q3", "Maths", "What is half of 7?", "", "", "", "3.5"],
    ["q4", "地理", "中国的首都是哪一座城市？", "", "", "", "北京"],
]
CLEAN = [
    ("science", "q1", TABLE[1][2], ("Mars", "Saturn", "Earth"), "B"),
    ("science", "q2", TABLE[2][2], ("五十", "八十", "一百"), "C"),
    ("maths", "q3", TABLE[3][2], (), 3.5),
    ("地理", "q4", TABLE[4][2], (), "北京"),
]


def delimited(rows, separator=",", **options):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator="\n", **options).writerows(rows)
    return text.getvalue()


def workbook(**sheets):
    book = Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append([None if cell == "" else cell for cell in row])
    return book


def save(path, content):
    """`content` is text, bytes or a workbook."""
    if isinstance(content, Workbook):
        content.save(path)
    else:
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def lines(*records):
    return "\n".join(json.dumps(record, ensure_ascii=False) for record in records)


def remedies(message):
    """The options of each remedy in a message, split as a shell splits them."""
    option = r"""--edueval-set (?:'[^']*'|"'"|[^\s'"])+"""
    return [shlex.split(each) for each in re.findall(rf"{option}(?: {option})*", message)]


def load(path, **settings):
    """Each item's task, id, question, options and target; and the notes."""
    benchmark = questions(path, **settings)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        items = [
            (task.name, item.id, item.question, item.options, item.target)
            for task in benchmark.declare_tasks(None)
            for item in benchmark.load(task.name, None)
        ]
    return items, " ".join(str(each.message) for each in caught)
