"""Sends profiles to a daemon's two push routes. The token is always sent, and a daemon that has none ignores it."""

import urllib.parse

from builders import NOON, field
from harness import TOKEN, get, wait_for

PUSH = "/push.v1.PusherService/Push"
BEARER = {"Authorization": f"Bearer {TOKEN}"}


def ingest(daemon, body, headers=None, **parameters):
    query = urllib.parse.urlencode({"name": "app", "from": NOON, "until": NOON + 10, **parameters})
    return get(daemon, f"/ingest?{query}", "POST", body, **{"Content-Type": "text/plain", **BEARER, **(headers or {})})


def form(**parts):
    heading = '--edge\r\nContent-Disposition: form-data; name="{0}"; filename="{0}"\r\n\r\n'
    body = b"".join(heading.format(name).encode() + content + b"\r\n" for name, content in parts.items())
    return body + b"--edge--\r\n", {"Content-Type": "multipart/form-data; boundary=edge"}


def series(profile, profile_id=None, **labels):
    pairs = b"".join(field(1, field(1, name.encode()) + field(2, value.encode())) for name, value in labels.items())
    return field(1, pairs + field(2, field(1, profile) + (field(2, profile_id.encode()) if profile_id else b"")))


def push(daemon, body, **headers):
    return get(daemon, PUSH, "POST", body, **{"Content-Type": "application/proto", **BEARER, **headers})


def wait_until_sent(db):
    wait_for(lambda: db.one("SELECT count(*) FROM _destination") and not db.one("SELECT count(*) FROM _unsent"))
