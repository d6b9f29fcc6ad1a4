import pytest

from tests.integration.server.site import Site


@pytest.fixture
def site(db, settings, tmp_path, repo):
    settings.DATA_DIR = tmp_path / "data"
    return Site(repo)
