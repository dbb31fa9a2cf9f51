from functools import cache

import httpx
import pytest

from tests.service.serving import made_up_monitor, serving

KINDS = {
    "native": ("qwen3_vl", {}),
    "prompted": ("idefics3", {"reasoning": "prompted", "reasoning_tokens": 8, "answer_tokens": 6}),
}


@pytest.fixture(scope="session")
def monitors(checkpoint):
    @cache
    def monitor(kind):
        family, script = KINDS[kind]
        small = {"max_tokens": 48, "context_length": 512, "max_image_tokens": 64}
        return made_up_monitor(checkpoint(family), layers=[1, 4], **small, **script)

    return monitor


@pytest.fixture(scope="session")
def monitor(monitors):
    return monitors("native")


@pytest.fixture(scope="module")
def service(monitor):
    with serving(monitor) as running:
        yield running


@pytest.fixture(scope="session")
def http():
    with httpx.Client(trust_env=False, timeout=30) as client:
        yield client
