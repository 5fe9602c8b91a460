import pytest

from tests import sites


@pytest.fixture
def read(tmp_path):
    """Saves text as files, and reads them as one sensor with these keys."""

    def call(*texts, kind="rain", zone="UTC", **keys):
        for old in tmp_path.glob("log*.csv"):
            old.unlink()
        for number, text in enumerate(texts):
            content = text.encode() if isinstance(text, str) else text
            (tmp_path / f"log{number}.csv").write_bytes(content)
        sensor = {"kind": kind, "file": "log*.csv"} | keys
        return sites.load(sites.site("test", {"GP03": sensor}, zone), tmp_path)[1]["GP03"]

    return call
