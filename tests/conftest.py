import os
from functools import cache

import pytest

# Tests run side by side, one to a core.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("POLARS_MAX_THREADS", "1")
# Hundreds of jobs import blink, and each would compile it anew.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

SMOLVLM = "HuggingFaceTB/SmolVLM-256M-Instruct"


def pytest_collection_modifyitems(items):
    """The slow modules start first, so that no core is left waiting for one at the end."""
    items.sort(key=lambda t: (t.path.stem != "test_staleness", t.path.parent.name != "workflow"))


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    """blink's cache folder, without moving Hugging Face's."""
    import platformdirs

    folder = tmp_path_factory.mktemp("cache")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(platformdirs.PlatformDirs, "user_cache_path", folder)
        yield


@pytest.fixture(scope="session")
def checkpoint(tmp_path_factory):
    """family → the folder of its tiny random checkpoint."""
    from tests import tiny

    return cache(lambda family: tiny.save(tmp_path_factory.mktemp("tiny"), family))


@pytest.fixture(scope="session")
def smolvlm():
    from blink.errors import BlinkError
    from blink.models.checkpoint import fetch

    try:
        return fetch(SMOLVLM, None).folder()
    except BlinkError as error:
        if os.environ.get("CI"):
            raise
        pytest.skip(f"SmolVLM cannot be downloaded: {error}")


@pytest.fixture(scope="session")
def pictures(tmp_path_factory):
    """A picture folder that holds `wide`, `tall` and `wide-too`."""
    from tests.reference import PICTURES

    folder = tmp_path_factory.mktemp("pictures")
    for name, picture in PICTURES.items():
        picture.image.save(folder / name, "PNG")
    return folder


@pytest.fixture(scope="session")
def load(checkpoint):
    """(family or folder, settings) → a model with float32 weights."""
    from blink.models.chat import Chat
    from blink.models.model import Model
    from blink.models.settings import ModelSettings

    def load(source, **settings):
        folder = checkpoint(source) if isinstance(source, str) else source
        chosen = ModelSettings(checkpoint=str(folder), **{"dtype": "float32"} | settings)
        return Model.load(Chat.load(folder, chosen), chosen.layers)

    return load


@pytest.fixture(scope="session")
def warm():
    """The environment in which a study's jobs start at once."""
    from tests.workflow.harness import warm_jobs

    with warm_jobs() as environment:
        yield environment
