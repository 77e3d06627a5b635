"""SeaweedFS's S3 server, on loopback alone, with made-up keys."""

import json
import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager

from obstore.store import S3Store

BUCKET = "acme-ci"
SECRET = "made-up-secret"
RIGHTS = {
    "writer": ["Admin", "Read", "List", "Write"],
    "reader": ["Read", "List"],
    "pull-requests": ["Read", "List", f"Write:{BUCKET}/*/pull-requests/*"],
}


def variables(endpoint, key):
    """With an endpoint and static keys the client never looks for a cloud's metadata service."""
    return {
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_ACCESS_KEY_ID": key,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_REGION": "us-east-1",
        "AWS_ALLOW_HTTP": "true",
    }


def client(endpoint):
    keys = {"access_key_id": "writer", "secret_access_key": SECRET}
    options = {"client_options": {"allow_http": True}, "retry_config": {"max_retries": 0}}
    return S3Store(BUCKET, endpoint=endpoint, region="us-east-1", **keys, **options)


@contextmanager
def running(weed, folder):
    """Gives the endpoint."""
    identities = [
        {"name": key, "credentials": [{"accessKey": key, "secretKey": SECRET}], "actions": actions}
        for key, actions in RIGHTS.items()
    ]
    keys = folder / "keys.json"
    keys.write_text(json.dumps({"identities": identities}))
    ports = _free_ports(
        [f"{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")]
    )
    options = {"dir": folder, "ip": "127.0.0.1", "s3": "true", "s3.config": keys, "s3.port.iceberg": 0, **ports}
    options |= {"master.telemetry": "false", "master.peers": "none", "master.volumeSizeLimitMB": 64}
    options |= {"filer.localSocket": "filer.sock", "s3.localSocket": "s3.sock", "volume.minFreeSpace": "1MiB"}
    command = [weed, "server", *(f"-{name}={value}" for name, value in options.items())]
    with (folder / "log").open("w") as log, subprocess.Popen(command, cwd=folder, stdout=log, stderr=log) as process:
        try:
            endpoint = f"http://127.0.0.1:{ports['s3.port']}"
            _wait_for(endpoint, process, folder / "log")
            yield endpoint
        finally:
            process.kill()


def _free_ports(names):
    with ExitStack() as held:
        return {name: held.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for name in names}


def _wait_for(endpoint, process, log):
    """An administrator's first write makes the bucket."""
    deadline = time.monotonic() + 120
    while True:
        try:
            return client(endpoint).put("ready", b"yes")
        except Exception as error:
            assert process.poll() is None and time.monotonic() < deadline, f"{error}\n{log.read_text()[-2000:]}"
            time.sleep(0.2)
