"""Gives loyalty points for each paid order once, however often it is delivered."""

import json
import logging
import os
import sqlite3
import sys
import time
import urllib.error
import urllib.request
from http import HTTPStatus
from http.client import HTTPException
from typing import Any

SCHEMA = """
CREATE TABLE IF NOT EXISTS inbox (id TEXT PRIMARY KEY);
CREATE TABLE IF NOT EXISTS points (customer TEXT PRIMARY KEY, total INTEGER NOT NULL);
"""

log = logging.getLogger(__name__)
# A proxy from the environment would see the token.
opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def call(verb: str, body: dict[str, Any]) -> Any:
    request = urllib.request.Request(
        f"http://{os.environ['WEIR_API']}/v1/groups/points/{verb}",
        json.dumps(body).encode(),
        {"Authorization": f"Bearer {os.environ['WEIR_TOKEN']}"},
    )
    with opener.open(request, timeout=30) as reply:
        return json.load(reply)


def handle(db: sqlite3.Connection, message: dict[str, Any]) -> None:
    order = message["body"]
    with db:  # the id and its effect are committed together, or neither is
        added = db.execute("INSERT OR IGNORE INTO inbox VALUES (?)", [message["id"]])
        if added.rowcount:
            db.execute(
                "INSERT INTO points VALUES (?, ?)"
                " ON CONFLICT (customer) DO UPDATE SET total = total + excluded.total",
                [str(order["customer"]), order["cents"] // 100],
            )


def work(db: sqlite3.Connection) -> None:
    done = []
    for message in call("pull", {"max": 100, "wait": "10s"})["messages"]:
        try:
            handle(db, message)
            done.append(message["receipt"])
        except (KeyError, TypeError, OverflowError, sqlite3.Error) as error:
            # The database may recover, and a malformed order will not.
            requeue = isinstance(error, sqlite3.Error)
            nack = {"error": repr(error), "requeue": requeue}
            call("nack", {"receipts": [message["receipt"]], **nack})
    if done:
        call("ack", {"receipts": done})


def is_mistake(error: Exception) -> bool:
    """A conflict is a stale receipt, whose message comes again."""
    return (
        isinstance(error, urllib.error.HTTPError)
        and error.code < HTTPStatus.INTERNAL_SERVER_ERROR
        and error.code != HTTPStatus.CONFLICT
    )


def main() -> None:
    db = sqlite3.connect(sys.argv[1])
    db.executescript(SCHEMA)
    while True:
        try:
            work(db)
        except (OSError, HTTPException) as error:
            if is_mistake(error):
                raise
            log.warning("trying again after: %s", error)
            time.sleep(1)


if __name__ == "__main__":
    main()
