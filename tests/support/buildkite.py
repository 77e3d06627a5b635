"""A loopback stand-in for Buildkite's Agent API, REST API and artifact store, and for an OTLP collector.

It refuses the uploads that Buildkite refuses. Faults are queued by a part of the path.
"""

import email
import hashlib
import json
import re
import threading
import uuid
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

from tests.support.repo import leaves

TOKEN = "bkua_0123456789-not-a-real-token"


@dataclass
class Build:
    number: int
    commit: str
    branch: str = "main"
    state: str = "running"
    id: str = field(default_factory=lambda: str(uuid.uuid4()))
    meta_data: dict = field(default_factory=dict)
    extra: dict = field(default_factory=dict)  # More fields for the REST API.
    uploads: list = field(default_factory=list)
    annotations: dict = field(default_factory=dict)
    artifacts: list = field(default_factory=list)
    outcomes: dict = field(default_factory=dict)
    other_keys: set = field(default_factory=set)

    @property
    def steps(self):
        return {step["key"]: step for upload in self.uploads for step in leaves(upload)}

    def artifact(self, path):
        return next(each["data"] for each in reversed(self.artifacts) if each["path"] == path)

    def refusal(self, pipeline):
        def everything(upload):
            return [step for top in upload["steps"] for step in (top, *top.get("steps", ()))]

        def jobs(upload):
            return sum(step.get("parallelism", 1) for step in everything(upload))

        keys = {step.get("key") for upload in self.uploads for step in everything(upload)} | self.other_keys
        for step in everything(pipeline):
            if step["key"] in keys:
                return f'The key "{step["key"]}" has already been used by another step in this build'
            if not re.fullmatch(r"[\w:-]{1,100}", step["key"], re.ASCII):
                return f"Invalid key {step['key']}"
            keys.add(step["key"])
        for step in everything(pipeline):
            for need in step.get("depends_on") or ():
                if (need["step"] if isinstance(need, dict) else need) not in keys:
                    return f"Unknown dependency {need}"
            if step.get("steps") == [] or any("group" in inner for inner in step.get("steps", ())):
                return "A group needs steps, and none may be a group"
        if jobs(pipeline) > 500 or sum(map(jobs, [*self.uploads, pipeline])) > 4000:
            return "Too many jobs"
        return None


class Buildkite(ThreadingHTTPServer):
    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.step_of, self.latest_attempt = {}, {}
        self.builds, self.jobs, self.requests, self.traces, self.faults = [], {}, [], [], []
        self.rate_limit = {"RateLimit-Reset": "0"}  # The headers of a 429.
        self.private_bucket = False  # If so, the REST API's download links are refused, and the agent's are not.
        self.stopping = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def stop(self):
        self.stopping.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, request, address):
        pass  # A client that a test has killed.

    def new_build(self, commit, **fields):
        self.builds.append(Build(len(self.builds) + 1, commit, **fields))
        return self.builds[-1]

    def fail(self, part, status, times=1, skip=0, applied=False):
        """`status` may be "hang", or "killed" half way through the answer.

        With `applied`, the request takes effect and only its answer is lost.
        """
        self.faults.append({"part": part, "status": status, "times": times, "skip": skip, "applied": applied})

    def job(self, build, step="planner", **variables):
        """The environment of a new job. Names are given without their BUILDKITE_."""
        job = str(uuid.uuid4())
        self.jobs[job], self.step_of[job] = build, step
        self.latest_attempt[build.id, step, variables.get("PARALLEL_JOB", job)] = job
        values = {
            "AGENT_ENDPOINT": f"{self.url}/v3",
            "AGENT_ACCESS_TOKEN": "agent-token",
            "JOB_ID": job,
            "STEP_ID": step,
            "BUILD_ID": build.id,
            "BUILD_NUMBER": build.number,
            "BRANCH": build.branch,
            "COMMIT": build.commit,
            "PULL_REQUEST": "false",
            "SOURCE": "webhook",
            "ORGANIZATION_SLUG": "acme",
            "PIPELINE_SLUG": "ci",
            "PIPELINE_DEFAULT_BRANCH": "main",
        }
        return {"BK_DYNAMIC_API_URL": f"{self.url}/v2"} | {
            f"BUILDKITE_{k}": str(v) for k, v in (values | variables).items()
        }


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        server, url = self.server, urlsplit(self.path)
        self.query = parse_qs(url.query)
        self.body = self._read_body()
        server.requests.append(f"{self.command} {self.path}")
        fault = next((each for each in server.faults if each["times"] and each["part"] in self.path), None)
        if fault and fault["skip"]:
            fault["skip"], fault = fault["skip"] - 1, None
        area, *parts = map(unquote, url.path.strip("/").split("/"))
        handle = {"v3": self.agent_api, "v2": self.rest_api, "store": self.store, "v1": self.collector}[area]
        status, answer = handle(parts) if not fault or fault["applied"] else (None, None)
        if fault:
            fault["times"] -= 1
            if fault["status"] == "hang":
                server.stopping.wait(120)
                return
            if fault["status"] == "killed":
                self.wfile.write(b'HTTP/1.0 200 OK\r\nContent-Length: 999\r\n\r\n[{"number": 1, ')
                return
            status, answer = fault["status"], {"message": "a fault that the test asked for"}
        data = answer if isinstance(answer, bytes) else json.dumps(answer).encode()
        self.send_response(status)
        self.send_header(
            "Content-Type", "application/octet-stream" if isinstance(answer, bytes) else "application/json"
        )
        self.send_header("Content-Length", str(len(data)))
        for name, value in {302: {"Location": answer}, 429: server.rate_limit}.get(status, {}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)

    do_POST = do_PUT = do_GET

    def _read_body(self):
        if "chunked" not in self.headers.get("Transfer-Encoding", ""):
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = b""
        while size := int(self.rfile.readline(), 16):
            body += self.rfile.read(size + 2)[:-2]
        self.rfile.readline()
        return body

    def agent_api(self, parts):
        body = json.loads(self.body or "{}")
        if parts[0] in ("builds", "steps"):
            wanted = parts[1] if parts[0] == "builds" else body["build_id"]
            build = next((build for build in self.server.builds if build.id == wanted), None)
            if build is None:
                return 404, {"message": "No build found"}
        if parts[0] == "builds":
            scope = self.query.get("scope", [None])[0]
            found = [
                a
                for a in build.artifacts
                if fnmatchcase(a["path"], self.query["query"][0])
                and scope in (None, a["job_id"], self.server.step_of.get(a["job_id"]))
                and ("include_retried_jobs" in self.query or a["job_id"] in self.server.latest_attempt.values())
            ]
            return 200, [{name: value for name, value in each.items() if name != "data"} for each in found]
        if parts[0] == "steps":
            known = {"key": parts[1], "outcome": build.outcomes.get(parts[1], "passed")}
            return (
                (200, {"output": known[body["attribute"]]})
                if parts[1] in build.steps
                else (404, {"message": "No step"})
            )
        build, action = self.server.jobs[parts[1]], "/".join(parts[2:])
        if action == "pipelines":
            if why := build.refusal(body["pipeline"]):
                return 422, {"message": why}
            build.uploads[:] = [*([] if body.get("replace") else build.uploads), body["pipeline"]]
        elif action == "annotations":
            if len(body["body"].encode()) > 2**20:
                return 400, {"message": "The annotation is over 1 MiB"}
            build.annotations[body["context"]] = body
        elif action == "data/set":
            if not 0 < len(body["value"].strip()) <= 100_000:
                return 400, {"message": "The value is blank or too long"}
            build.meta_data[body["key"]] = body["value"]
        elif action == "data/exists":
            return 200, {"exists": body["key"] in build.meta_data}
        elif action == "data/get":
            return (
                (200, body | {"value": build.meta_data[body["key"]]}) if body["key"] in build.meta_data else (404, {})
            )
        elif action == "artifacts" and self.command == "POST":
            return 201, self._new_artifacts(build, parts[1], body)
        return 200, {}

    def _new_artifacts(self, build, job, body):
        ids = [str(uuid.uuid4()) for _ in body["artifacts"]]
        for name, each in zip(ids, body["artifacts"], strict=True):
            url = f"{self.server.url}/store/{build.number}/{name}"
            build.artifacts.append({"id": name, "job_id": job, "path": each["path"], "url": url, "state": "finished"})
        action = {
            "url": self.server.url,
            "method": "POST",
            "path": f"/store/{build.number}/{job}",
            "file_input": "file",
        }
        return {
            "id": body.get("id"),
            "artifact_ids": ids,
            "upload_instructions": {"data": {"key": "${artifact:path}"}, "action": action},
        }

    def store(self, parts):
        artifacts = self.server.builds[int(parts[0]) - 1].artifacts
        if "unsigned" in self.query and self.server.private_bucket:
            return 403, b"AccessDenied"
        if self.command == "GET":
            return 200, next(each["data"] for each in artifacts if each["id"] == parts[1])
        boundary = email.message_from_string(f"Content-Type: {self.headers['Content-Type']}").get_boundary().encode()
        pieces = [piece[:-2].partition(b"\r\n\r\n") for piece in self.body.split(b"--" + boundary)[1:-1]]
        form = {re.search(rb' name="(\w+)"', head)[1]: content for head, _, content in pieces}
        artifact = next(a for a in reversed(artifacts) if (a["job_id"], a["path"]) == (parts[1], form[b"key"].decode()))
        artifact |= {
            "data": form[b"file"],
            "file_size": len(form[b"file"]),
            "sha256sum": hashlib.sha256(form[b"file"]).hexdigest(),
        }
        return 201, {}

    def rest_api(self, parts):
        if self.headers.get("Authorization") != f"Bearer {TOKEN}":
            return 401, {"message": "Authentication required"}
        if parts[:5] != ["organizations", "acme", "pipelines", "ci", "builds"]:
            return 404, {}
        if len(parts) == 5:
            states = self.query.get("state[]") or self.query.get("state")
            states = ["passed", "failed", "blocked", "canceled"] if states == ["finished"] else states
            builds = [
                b
                for b in reversed(self.server.builds)
                if b.branch in self.query.get("branch", [b.branch]) and b.state in (states or [b.state])
            ]
            size, page = int(self.query["per_page"][0]), int(self.query["page"][0])
            listed = list(map(_described, builds[(page - 1) * size : page * size]))
            if self.query.get("exclude_jobs") == ["true"]:
                listed = [{name: value for name, value in each.items() if name != "jobs"} for each in listed]
            return (200, listed) if page > 0 else (400, {})
        build = self.server.builds[int(parts[5]) - 1]
        if len(parts) == 6:
            return 200, _described(build)
        artifacts = [each for each in build.artifacts if each["job_id"] == parts[7]]
        if len(parts) == 9:
            return 200, [{name: each[name] for name in ("id", "path", "state")} for each in artifacts]
        return 302, next(each["url"] for each in artifacts if each["id"] == parts[9]) + "?unsigned=1"

    def collector(self, _):
        self.server.traces.append(self.body)
        return 200, b""


def _described(build):
    names = ("number", "commit", "branch", "state", "id", "meta_data")
    return (
        {name: getattr(build, name) for name in names}
        | {"blocked": False, "pull_request": None, "jobs": []}
        | build.extra
    )
