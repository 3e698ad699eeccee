"""The demos agree with scikit-learn, and read CSV files as people save them."""

import re

import numpy as np
import pytest
from sklearn.cluster import KMeans
from sklearn.datasets import load_breast_cancer
from sklearn.linear_model import LogisticRegression

import csv_table
import kmeans
import launcher
import logistic_regression
from harness import ROOT

SAMPLE = ROOT / "demos/spark/sample.csv"


def run(demo, monkeypatch, capsys, *arguments):
    monkeypatch.setattr("sys.argv", ["demo", *map(str, arguments)])
    launcher.launch(demo.parser, demo.main)
    return capsys.readouterr().out.splitlines()


def test_kmeans_on_a_spreadsheets_file(spark, hosts, monkeypatch, capsys, tmp_path):
    text = SAMPLE.read_text().replace(",", ";").replace(".", ",").replace("\n", "\r\n;;;\r\n\r\n")
    (tmp_path / "saved.csv").write_bytes(text.encode("utf-8-sig"))
    arguments = tmp_path / "saved.csv", "--columns", "length", "width", "3", "--check"
    summary, heading, *rows, verdict = run(kmeans, monkeypatch, capsys, *arguments)
    assert heading.split() == ["size", "length", "width", "weight"]
    assert verdict.startswith("scikit-learn agrees")

    model = KMeans(3, n_init=10, tol=0, random_state=0)
    model.fit(np.loadtxt(SAMPLE, delimiter=",", skiprows=1)[:, :3])
    expected = np.column_stack([np.bincount(model.labels_), model.cluster_centers_])
    assert np.allclose(sorted(np.loadtxt(rows).tolist()), sorted(expected.tolist()), rtol=1e-5)
    assert re.fullmatch(rf"150 points, \d+ rounds, inertia {model.inertia_:.6g}", summary)
    assert hosts.kept() == []


def test_logistic_regression_on_a_folder_of_files(spark, monkeypatch, capsys, tmp_path):
    features, labels = load_breast_cancer(return_X_y=True)
    features = features[:, :10]
    for number, part in enumerate(np.array_split(np.column_stack([features, labels]), 2)):
        np.savetxt(tmp_path / f"{number}.csv", part, delimiter=",")
    _, *rows, verdict = run(logistic_regression, monkeypatch, capsys, tmp_path, "-c", 2, "--check")
    assert verdict.startswith("scikit-learn agrees")
    model = LogisticRegression(C=2, solver="newton-cg", tol=1e-10).fit(features, labels)
    weights = [float(row.split()[0]) for row in rows]
    assert np.allclose(weights, np.append(model.coef_, model.intercept_), rtol=1e-4)


def test_a_bad_line_deep_in_a_file_is_named(spark, monkeypatch, capsys, tmp_path):
    (tmp_path / "long.csv").write_text("a,b\n" + "1,2\n" * 500 + "3,n/a\n")
    with pytest.raises(SystemExit, match=r"^kmeans: the column 'b' has 'n/a', .* line '3,n/a'"):
        run(kmeans, monkeypatch, capsys, tmp_path / "long.csv")


def read(spark, path, *arguments):
    table, names = csv_table.read(spark, kmeans.parser.parse_args([str(path), *arguments]))
    return names, sorted(row["values"] for row in table.collect())


def test_only_the_top_of_each_file_is_a_numeric_header(spark, tmp_path):
    for name in "abc":
        (tmp_path / f"{name}.csv").write_text("0,1\n" * 21)
    spark.conf.set("spark.sql.files.maxPartitionBytes", 60)  # two pieces of each
    try:
        assert read(spark, tmp_path, "--header") == (["0", "1"], [[0, 1]] * 60)
    finally:
        spark.conf.unset("spark.sql.files.maxPartitionBytes")


def test_a_file_in_a_windows_code_page(spark, tmp_path):
    (tmp_path / "a.csv").write_bytes("Ort;Höhe;Zahl\r\nKöln;1,5;2\r\n".encode("cp1252"))
    assert read(spark, tmp_path) == (["H\ufffdhe", "Zahl"], [[1.5, 2]])


def parse(text, *arguments):
    lines = text.split("\n")
    layout = csv_table.find_layout(lines, kmeans.parser.parse_args(["file", *arguments]))
    return layout.columns, list(layout.parse(lines))


@pytest.mark.parametrize(
    ("text", "arguments", "names"),
    [
        ("a,b\n1.5,2\n-3,4e1", [], "ab"),
        ("1.5,2\n-3,40\n", [], "12"),
        ("a;b\n1,5;2\n-3;40", [], "ab"),
        ("1,5;2,0\n-3,0;40,0", [], "12"),
        ("a;b\n1,500;2\n-3;40", ["--decimal", ","], "ab"),
        ("a\tb\n\n1.5\t2\n\t\n-3\t40", [], "ab"),
        ('"a", "b"\n"1,5", "2"\n -3 , 40 ', [], "ab"),
        ("Sales in 2024\n\na,b\n1.5,2\n-3,40", [], "ab"),
        ("Sales,\na,b\nkg,cm\n1.5,2\n-3,40", [], "ab"),
        ("a,b,\n1.5,2,\n-3,40,", [], "ab"),
        (",a,b\n0,1.5,2\n1,-3,40", [], "ab"),
        ('kind,a,b\n"x, y",1.5,2\nz,-3,40', [], "ab"),
        ("0,1\n1.5,2\n-3,40", ["--header"], "01"),
        ("Sales\n0,1\n1.5,2\n-3,40", ["--header"], "01"),
        ("a,b\n1.5,2\n-3,40", ["--header"], "ab"),
        ("a,b,tags\n1.5,2,x|y\n-3,40,y|z", [], "ab"),
        ('a,b,note\n1.5,2,"x; y"\n-3,40,"y; z"', [], "ab"),
        ("b,day,a\n2,2024-01-02,1.5\n40,2024-01-03,-3", ["--columns", "a", "1"], "ab"),
    ],
)
def test_layouts(text, arguments, names):
    assert parse(text, *arguments) == (list(names), [[1.5, 2], [-3, 40]])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "found no rows of numbers"),
        ("a,b\n", "found no rows of numbers"),
        ("a\0,\0b\0", "not text in UTF-8"),
        ("a,b\n1,\n3,4", "the column 'b' has '', which is no number, in the line '1,'"),
        ("a,b\n1,2\n3,\n5,\n7,", "the column 'b' has '', which is no number, in the line '3,'"),
        ("a,b\n1,2\n3,1e999", "has '1e999', which is no number"),
        ("a,b\n1,2\n3,4,5\n6,7", "the line '3,4,5' has 3 cells, but others have 2"),
        ("a;b\n1,500;2\n3;4", "has '1,500', .* give its mark with --decimal"),
        ("a,day\n1,2024-01-02", "has '2024-01-02', .* choose others with --columns"),
    ],
)
def test_a_file_that_cannot_be_read_says_why(text, message):
    with pytest.raises(ValueError, match=message):
        parse(text)
