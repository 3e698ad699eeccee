"""The manual's example and the benchmark run."""

import re

from harness import ROOT


def test_the_manuals_example_prints_what_it_says(spark, capsys):
    example = re.search(r"```python\n(.*?)```", (ROOT / "docs/spark.md").read_text(), re.S)[1]
    exec(example, {})
    assert capsys.readouterr().out.splitlines() == re.findall(r"print\(.*\)  # (.*)", example)


def test_the_benchmark_counts_what_each_pass_uploads(spark, hosts, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "tests/bench")
    import on_spark

    path, traffic = str(tmp_path / "points"), hosts.meter()
    on_spark.write_points(spark, path, 1000)
    measured = on_spark.measure(spark, path, 1, lambda: traffic.uploaded)
    assert [passes.uploaded_bytes for passes in measured] == [64_000] * 4 + [0]
