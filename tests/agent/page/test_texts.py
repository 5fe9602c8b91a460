import re

import pytest

from agent.page.texts import load_texts, texts_in_force
from agent.site import Page
from rules.errors import BadInput


def load(folder, name, content, **settings):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return {each.tag: each for each in load_texts(Page(texts=folder, **settings))}


def test_chinese_has_every_english_line_with_the_same_blanks():
    english, chinese = (
        {key: sorted(re.findall(r"\{.*?\}", text)) for key, text in each.lines.items()}
        for each in load_texts(Page())
    )
    assert chinese == english


@pytest.mark.parametrize("name", ["zh-CN.txt", "zh_cn.TXT", "zh.txt"])
@pytest.mark.parametrize(
    "content", ["red.action = 去学校", "\ufeff# 说明\r\n\r\n  Red.Action＝去学校 \r\n"]
)
def test_a_site_changes_one_line_however_the_file_was_saved(tmp_path, name, content):
    texts = load(tmp_path, name, content)
    assert list(texts) == ["en", "zh-CN"]
    assert texts["zh-CN"]("red.action") == "去学校"
    assert texts["zh-CN"]("red.headline") == "立即撤离"


def test_a_new_language_can_come_first_and_falls_back_on_english(tmp_path):
    texts = load(tmp_path, "es.txt", "name = Español\nsince = Desde {time}", language="es")
    assert list(texts) == ["es", "en", "zh-CN"]
    assert texts["es"]("since", time="{time}") == "Desde {time}"
    assert texts["es"]("red.headline") == "Leave now"


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("en.txt", "\nred.acton = Go", "en.txt, line 2: 'red.acton' .* did you mean red.action"),
        ("en.txt", "Go uphill", "line 1: write `key = text`"),
        ("en.txt", "red.action =", "line 1: 'red.action' has no text"),
        ("en.txt", "title = A\ntitle = B", "line 2: 'title' is given twice"),
        ("en.txt", "since = {when}", "line 1: {when} cannot be filled in; 'since' has {time}"),
        ("zh.txt", "title = 滑坡".encode("gbk"), "line 1: not UTF-8"),
        ("en.txt", "title = A".encode("utf-16"), "line 1: not UTF-8"),
        ("en.txt", "#" * 70_000, "larger than 64,000 bytes"),
        ("spanish.txt", "name = Español", "name the file after its language"),
        ("en-GB.txt", "title = Slips", "to change English instead, call the file en.txt"),
    ],
    ids=range(10),
)
def test_a_mistake_is_named_with_its_place(tmp_path, name, content, message):
    with pytest.raises(BadInput, match=message):
        load(tmp_path, name, content)


def test_an_unknown_language_and_a_missing_folder_are_refused(tmp_path):
    with pytest.raises(BadInput, match="no texts for 'fr'; choose from en, zh-CN"):
        load_texts(Page(language="fr"))
    with pytest.raises(BadInput, match="gone: No such file"):
        load_texts(Page(texts=tmp_path / "gone"))


def test_a_mistake_leaves_the_last_good_texts_in_force(tmp_path):
    load(tmp_path, "en.txt", "red.action = Go to the school")
    with pytest.raises(BadInput):
        load(tmp_path, "en.txt", "nonsense")
    assert texts_in_force(Page(texts=tmp_path))[0]("red.action") == "Go to the school"
