import os
import subprocess
import sys
from importlib.util import find_spec

import pytest

from stepwell.search import DEFAULT_MODEL, DEFAULT_MODEL_REVISION
from tests.support.sites import new_site, reply

pytestmark = pytest.mark.skipif(not find_spec("onnxruntime"), reason="needs the semantic extra")

# It stops short of importing onnxruntime with its telemetry on, so that a failure reports to nobody.
FETCH = """
import os, sys

def watch(event, arguments):
    if event == "import" and arguments[0].startswith("onnxruntime"):
        assert os.environ.get("ORT_DISABLE_TELEMETRY") == "1"

sys.addaudithook(watch)
from stepwell.search import model
assert not os.listdir(os.environ["HOME"])
for _ in range(2):
    model.fetch(sys.argv[1])
"""


def test_the_default_model_is_fetched_once_at_its_revision_and_nothing_is_reported(tmp_path):
    paths = [
        f"/{DEFAULT_MODEL}/resolve/{DEFAULT_MODEL_REVISION}/{file}"
        for file in ("tokenizer.json", "onnx/model.onnx")
    ]
    with new_site() as hub:
        for index, path in enumerate(paths):
            hub.on(path, reply("file", etag=f'"{index}"', x_repo_commit=DEFAULT_MODEL_REVISION))
        variables = {"HOME": str(tmp_path), "HF_ENDPOINT": f"http://{hub.place}", "AI_AGENT": "tests"}
        variables["PYTHONPATH"] = os.pathsep.join(sys.path)
        subprocess.run([sys.executable, "-c", FETCH, DEFAULT_MODEL], env=variables, check=True)
    assert [(each.method, each.path) for each in hub.seen] == [
        (method, path) for path in paths for method in ("HEAD", "GET")
    ]
    assert not any("agent/" in each.headers["User-Agent"] for each in hub.seen)
