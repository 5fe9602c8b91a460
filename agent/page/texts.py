"""The words of the page and of CAP messages: one file of `key = text` lines for each language."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from agent.document import suggestion
from agent.site import Page
from rules.errors import BadInput

MAX_BYTES = 64_000
MAX_LANGUAGES = 12  # each adds a block to every CAP message

_TAG = re.compile(r"[a-z]{2,3}(-[a-z0-9]{2,8}){0,3}", re.IGNORECASE | re.ASCII)
_LINE = re.compile(r"([^=＝]+)[=＝](.*)")
_BLANK = re.compile(r"\{([^{}]*)\}")


@dataclass(frozen=True)
class Language:
    tag: str
    lines: Mapping[str, str]

    def __call__(self, key: str, **blanks: object) -> str:
        return _BLANK.sub(lambda blank: str(blanks[blank[1]]), self.lines[key])


Texts = tuple[Language, ...]  # the site's own language first


def load_texts(page: Page) -> Texts:
    """Reads the site's files, and keeps them for `texts_in_force`. A mistake changes nothing."""
    languages = dict(_BUILT_IN)
    try:
        files = sorted(page.texts.iterdir()) if page.texts else []
        for path in files:
            if path.suffix.lower() == ".txt" and not path.name.startswith("."):
                language = _site_language(path, languages)
                languages[language.tag] = language
    except OSError as error:
        raise BadInput(f"{error.filename or page.texts}: {error.strerror}") from None
    if len(languages) > MAX_LANGUAGES:
        raise BadInput(f"{page.texts}: there can be at most {MAX_LANGUAGES} languages")
    if not closest([page.language], languages):
        raise BadInput(
            f"page.language: there are no texts for '{page.language}'; "
            f"choose from {', '.join(languages)}, or add a file to the folder `page.texts`"
        )
    _loaded[page.texts] = languages
    return texts_in_force(page)


def texts_in_force(page: Page) -> Texts:
    """What `load_texts` last read for that folder, or else the built-in texts. Touches no file."""
    languages = _loaded.get(page.texts, _BUILT_IN)
    first = closest([page.language], languages)
    return tuple(sorted(languages.values(), key=lambda language: language.tag != first))


def closest(wanted: Iterable[str], tags: Iterable[str]) -> str | None:
    """The first wish that can be met: exactly, or else by another form of the same language."""
    known = {tag.lower(): tag for tag in tags}
    for wish in wanted:
        wish = wish.strip().lower().replace("_", "-")
        kin = (tag for key, tag in known.items() if key.split("-")[0] == wish.split("-")[0])
        if found := known.get(wish) or next(kin, None):
            return found
    return None


def _site_language(path: Path, languages: Mapping[str, Language]) -> Language:
    tag = path.stem.replace("_", "-")
    if not _TAG.fullmatch(tag):
        raise BadInput(f"{path}: name the file after its language, such as en.txt or pt-BR.txt")
    base = languages[closest([tag], languages) or "en"]
    lines = _read(path, _BUILT_IN["en"].lines)
    if tag.lower() in (base.tag.lower(), base.tag.lower().split("-")[0]):
        tag = base.tag
    elif "name" not in lines:
        raise BadInput(
            f"{path}: a new language needs a line `name = ...`; "
            f"to change {base('name')} instead, call the file {base.tag}.txt"
        )
    return Language(tag, {**base.lines, **lines})


def _read(path: Path, english: Mapping[str, str] | None = None) -> dict[str, str]:
    with path.open("rb") as file:
        content = file.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise BadInput(f"{path}: larger than {MAX_BYTES:,} bytes")
    lines: dict[str, str] = {}
    for number, raw in enumerate(content.splitlines(), 1):
        try:
            line = raw.decode("utf-8-sig").strip()
            if line and not line.startswith("#"):
                key, text = _entry(line, english)
                if key in lines:
                    raise BadInput(f"'{key}' is given twice")
                lines[key] = text
        except UnicodeDecodeError:
            raise BadInput(f"{path}, line {number}: not UTF-8; save the file as UTF-8") from None
        except BadInput as error:
            raise BadInput(f"{path}, line {number}: {error}") from None
    return lines


def _entry(line: str, english: Mapping[str, str] | None) -> tuple[str, str]:
    if not (match := _LINE.fullmatch(line)):
        raise BadInput("write `key = text`, all on one line")
    key, text = match[1].strip().lower(), match[2].strip()
    if not text:
        raise BadInput(f"'{key}' has no text; remove the line to keep the built-in one")
    if english is not None:
        if key not in english:
            raise BadInput(f"'{key[:60]}' is not a key; {suggestion(key[:60], english)}")
        allowed = _BLANK.findall(english[key])
        if strange := [blank for blank in _BLANK.findall(text) if blank not in allowed]:
            blanks = ", ".join(f"{{{blank}}}" for blank in allowed) or "none"
            raise BadInput(f"{{{strange[0]}}} cannot be filled in; '{key}' has {blanks}")
    return key, text


_BUILT_IN = {
    path.stem: Language(path.stem, _read(path))
    for path in sorted(Path(__file__).with_name("languages").glob("*.txt"))
}
_loaded: dict[Path | None, dict[str, Language]] = {}
