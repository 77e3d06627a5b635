import json
import re

from bk_dynamic import __version__
from tests.support.repo import ROOT


def test_every_mention_of_the_version_agrees(repo):
    needed = [ROOT / name for name in ("plugin.yml", "README.md", "fixtures/demo/.buildkite/pipeline.yml")]
    texts = {path.name: path.read_text() for path in (*needed, *ROOT.glob("docs/*.md"))}
    texts |= {"init": repo.run("init").out, "schema": json.loads(repo.run("schema").out)["description"]}
    found = {
        name: set(re.findall(r"bk[-_]dynamic(?:[#@]v|==|[- ])(\d+\.\d+\.\d+)", text)) for name, text in texts.items()
    }
    assert {name: versions for name, versions in found.items() if versions - {__version__}} == {}
    assert all(found[name] for name in ("init", "schema", *(path.name for path in needed)))
