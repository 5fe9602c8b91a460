import pytest

from tests.agent.page.serving import served


@pytest.fixture
def station(tmp_path):
    with served(tmp_path) as running:
        yield running
