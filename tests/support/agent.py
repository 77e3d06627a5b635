"""The few `buildkite-agent` commands that the plugin uses, for machines without the real one."""

import json
import os
import socket
import sys
from glob import glob
from urllib.parse import quote, urlsplit

JOB = f"/v3/jobs/{os.environ['BUILDKITE_JOB_ID']}"


def call(path, body=None, kind="application/json"):
    """Plain sockets, since importing http.client would double the time that these tests take."""
    data = body if isinstance(body, bytes) else b"" if body is None else json.dumps(body).encode()
    head = f"{'GET' if body is None else 'POST'} {path} HTTP/1.0\r\nContent-Type: {kind}\r\nContent-Length: {len(data)}\r\n\r\n"
    with socket.create_connection(("127.0.0.1", urlsplit(os.environ["BUILDKITE_AGENT_ENDPOINT"]).port)) as connection:
        connection.sendall(head.encode() + data)
        status, _, answer = connection.makefile("rb").read().partition(b"\r\n\r\n")
    if int(status.split()[1]) >= 400:
        sys.exit(f"fatal: {status.split()[1].decode()}: {json.loads(answer).get('message')}")
    return json.loads(answer) if b"application/json" in status else answer


def option(name):
    return sys.argv[sys.argv.index(name) + 1] if name in sys.argv else None


BUILD = option("--build") or os.environ["BUILDKITE_BUILD_ID"]
RETRIED = "&include_retried_jobs=true" if "--include-retried-jobs" in sys.argv else ""


def upload_pipeline():
    from bk_dynamic.model.documents import map_text
    from bk_dynamic.syntax.interpolation import InterpolationError, interpolate

    try:
        pipeline = map_text(json.load(sys.stdin), lambda text: interpolate(text, os.environ))
    except InterpolationError as error:
        sys.exit(f"fatal: pipeline interpolation failed: {error}")
    if "--dry-run" in sys.argv:
        print(json.dumps(pipeline))
    else:
        call(f"{JOB}/pipelines", {"pipeline": pipeline})


def upload_artifacts(pattern):
    for path in filter(os.path.isfile, glob(pattern, recursive=True)):
        action = call(f"{JOB}/artifacts", {"artifacts": [{"path": path}]})["upload_instructions"]["action"]
        with open(path, "rb") as file:
            parts = {b"key": path.encode(), b"file": file.read()}
        form = b"".join(
            b'--EDGE\r\nContent-Disposition: form-data; name="%s"\r\n\r\n%s\r\n' % part for part in parts.items()
        )
        call(action["path"], form + b"--EDGE--", "multipart/form-data; boundary=EDGE")


def download_artifacts(pattern):
    scope = f"&scope={option('--step')}" if option("--step") else ""
    for artifact in call(f"/v3/builds/{BUILD}/artifacts/search?query={quote(pattern)}{scope}{RETRIED}") or sys.exit(
        "no artifacts"
    ):
        os.makedirs(os.path.dirname(artifact["path"]) or ".", exist_ok=True)
        with open(artifact["path"], "wb") as file:
            file.write(call(urlsplit(artifact["url"]).path))


match sys.argv[1:]:
    case ["pipeline", "upload", *_]:
        upload_pipeline()
    case ["meta-data", "exists", key]:
        sys.exit(0 if call(f"{JOB}/data/exists", {"key": key})["exists"] else 100)
    case ["meta-data", "get", key]:
        print(call(f"{JOB}/data/get", {"key": key})["value"])
    case ["meta-data", "set", key, value]:
        call(f"{JOB}/data/set", {"key": key, "value": value})
    case ["annotate", *_]:
        call(
            f"{JOB}/annotations", {"body": sys.stdin.read(), "context": option("--context"), "style": option("--style")}
        )
    case ["artifact", "upload", pattern]:
        upload_artifacts(pattern)
    case ["artifact", "download", pattern, *_]:
        download_artifacts(pattern)
    case ["artifact", "search", pattern, *_]:
        for found in call(
            f"/v3/builds/{BUILD}/artifacts/search?query={quote(pattern)}{RETRIED}&scope={option('--step')}"
        ):
            print(found["job_id"])
    case ["step", "get", attribute, *_]:
        print(
            call(f"/v3/steps/{quote(option('--step'))}/export", {"attribute": attribute, "build_id": BUILD})["output"]
        )
    case other:
        sys.exit(f"unknown command {other}")
