import pytest


@pytest.fixture
def table(tmp_path):
    path = tmp_path / "slope.csv"
    path.write_text("rain,slide\n" + "High,yes\n" * 3 + "High,no\n" + "Low,no\n" * 6)
    return path


def test_count_prints_the_number_alone(cli, data):
    words = "itemsets", data / "itemsets" / "chess.dat.gz", "--min-support", 0.9, "--count"
    assert cli(*words)[:2] == (0, "622\n")


def test_itemsets_with_exactly_the_minimum_support_are_listed(cli, table):
    code, out, _ = cli("itemsets", table, "--min-support", "60%")
    assert code == 0
    assert out.splitlines() == [
        "itemset,count,support",
        "{rain=Low},6,0.6",
        "{slide=no},7,0.7",
        "{rain=Low & slide=no},6,0.6",
    ]


def test_a_confidence_asks_for_rules(cli, table):
    _, out, _ = cli("itemsets", table, "--min-confidence", 0.75, "--consequent", "slide=yes")
    assert out.splitlines() == [
        "antecedent,consequent,count,support,confidence,lift",
        "{rain=High},{slide=yes},3,0.3,0.75,2.5",
    ]


def test_files_are_pooled(cli, table):
    assert cli("itemsets", table, table, "--min-count", 14)[1].endswith("\n{slide=no},14,0.7\n")


def test_a_minimum_count_replaces_the_default_support(cli, tmp_path):
    (tmp_path / "a.dat").write_text("1\n" * 999 + "2\n")
    assert cli("itemsets", tmp_path / "a.dat", "--count")[1] == "1\n"
    assert cli("itemsets", tmp_path / "a.dat", "--count", "--min-count", 1)[1] == "2\n"


def test_an_item_never_becomes_a_spreadsheet_formula(cli, tmp_path):
    (tmp_path / "a.dat").write_text("=1+1\n")
    assert cli("itemsets", tmp_path / "a.dat")[1].splitlines()[1] == "{=1+1},1,1"


def test_a_mistyped_consequent_gets_a_suggestion(cli, table):
    code, _, err = cli("itemsets", table, "--min-confidence", 0.5, "--consequent", "slide=Yes")
    assert code == 2
    assert "'slide=yes'" in err


@pytest.mark.parametrize(("name", "text"), [("a.dat", "\n"), ("a.csv", ""), ("a.csv", "a,b\n")])
def test_a_file_without_transactions_is_refused(cli, tmp_path, name, text):
    (tmp_path / name).write_text(text)
    code, out, err = cli("itemsets", tmp_path / name)
    assert (code, out) == (2, "")
    assert f"{name}: there are no transactions" in err


@pytest.mark.parametrize("support", ["5", "-0.1", "nan", "0,01"])
def test_a_support_that_is_no_share_is_refused(cli, table, capsys, support):
    with pytest.raises(SystemExit, match="2"):
        cli("itemsets", table, f"--min-support={support}")
    assert "such as 0.01 or 1%" in capsys.readouterr().err
