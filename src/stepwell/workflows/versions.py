"""Versions: documents by their hash, and their compiled form."""

import json
from collections import OrderedDict
from functools import cache
from pathlib import Path
from threading import Lock

import sqlalchemy as sa

from stepwell.core import limits, yamldata
from stepwell.core.jsondata import JsonObject, dumps, sha256
from stepwell.db.database import insert
from stepwell.engine.document.compiler import Workflow, compile_workflow
from stepwell.workflows.tables import versions

_BUILTIN_FOLDER = Path(__file__).parent / "builtin"
_CACHED_BYTES = 8 * limits.MIB

# A version never changes, so this is right for every database and every server.
_compiled: OrderedDict[str, tuple[Workflow, int]] = OrderedDict()
_lock = Lock()


def store_version(db: sa.Connection, document: JsonObject) -> str:
    text = dumps(document)
    db.execute(insert(db, versions).values(id=sha256(text), document=text).on_conflict_do_nothing())
    return sha256(text)


def document_of(db: sa.Connection, version_id: str) -> JsonObject:
    document: JsonObject = json.loads(_text_of(db, version_id))
    return document


def compiled(db: sa.Connection, version_id: str) -> Workflow:
    with _lock:
        if version_id in _compiled:
            _compiled.move_to_end(version_id)
            return _compiled[version_id][0]
    text = _text_of(db, version_id)
    workflow = compile_workflow(json.loads(text))
    with _lock:
        _compiled[version_id] = (workflow, max(len(text), 8 * limits.KIB))
        while sum(size for _, size in _compiled.values()) > _CACHED_BYTES:
            _compiled.popitem(last=False)
    return workflow


@cache
def builtin_documents() -> dict[str, JsonObject]:
    """Loads the built-in workflows' documents, by version id."""
    files = sorted(file for file in _BUILTIN_FOLDER.glob("*.yaml") if not file.name.endswith(".test.yaml"))
    documents = (yamldata.load(file.read_text(encoding="utf-8")).value for file in files)
    return {sha256(dumps(document)): document for document in documents}


def _text_of(db: sa.Connection, version_id: str) -> str:
    """Loads a version's JSON. A built-in one is stored only once a run is pinned to it."""
    text: str | None = db.scalar(sa.select(versions.c.document).where(versions.c.id == version_id))
    return text or dumps(builtin_documents()[version_id])
