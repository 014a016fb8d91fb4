"""An S3 server on the loopback address, whose requests a test can make fail."""

import logging
import re
import socket
import threading
from contextlib import contextmanager

from moto.core import DEFAULT_ACCOUNT_ID
from moto.s3.models import s3_backends
from moto.server import create_backend_app
from werkzeug.serving import make_server

ACCESS_KEY, SECRET = "AKIANEVERSHOWN", "never/shown+secret"


class Store:
    """The server, and direct access to the objects of its one bucket, which is named `bucket`."""

    def __init__(self):
        self._application, self._backend = create_backend_app("s3"), s3_backends[DEFAULT_ACCOUNT_ID]["aws"]
        self._lock = threading.Lock()  # moto is not thread-safe
        self._backend.create_bucket("bucket", "us-east-1")
        self.endpoint = None
        self.reset()

    def reset(self):
        self._backend.get_bucket("bucket").keys.clear()
        self._hooks = []

    def __setitem__(self, key, content):
        self._backend.put_object("bucket", key, content)

    def __getitem__(self, key):
        return self._backend.get_object("bucket", key).value

    def content_type(self, key):
        return self._backend.get_object("bucket", key).metadata["Content-Type"]

    def contents(self):
        return {key: self[key] for key in sorted(self._backend.get_bucket("bucket").keys) if not key.endswith("/")}

    def on(self, request, action, times=10**6):
        """Calls `action(environ, start_response)` for requests such as `GET /bucket/key?query`, and sends its reply."""
        self._hooks.append((request, action, iter(range(1, times + 1))))

    def __call__(self, environ, start_response):
        request = f"{environ['REQUEST_METHOD']} {environ['PATH_INFO']}?{environ['QUERY_STRING']}"
        with self._lock:
            for pattern, action, turns in self._hooks:
                if re.match(pattern, request) and next(turns, None) and (reply := action(environ, start_response)):
                    return reply
            return self._application(environ, start_response)

    def deny(self, environ, start_response):
        environ["wsgi.input"].read(int(environ.get("CONTENT_LENGTH") or 0))
        start_response("403 Forbidden", [("Content-Type", "application/xml")])
        return [f"<Error><Code>AccessDenied</Code><Message>Not for {ACCESS_KEY}</Message></Error>".encode()]

    def drop(self, environ, start_response):
        """Sends half of the reply, and closes the connection."""
        body = b"".join(self._application(environ, start_response))
        yield body[: len(body) // 2]
        environ["werkzeug.socket"].shutdown(socket.SHUT_RDWR)

    def variables(self, folder):
        """Returns the settings that keep a client on this server, and away from the user's own AWS files."""
        return {
            "AWS_ENDPOINT_URL": self.endpoint,
            "AWS_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_SHARED_CREDENTIALS_FILE": str(folder / "credentials"),
            "AWS_CONFIG_FILE": str(folder / "config"),
            "AWS_ACCESS_KEY_ID": ACCESS_KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET,
            "NO_PROXY": "127.0.0.1",
        }


@contextmanager
def serving():
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    store = Store()
    server = make_server("127.0.0.1", 0, store, threaded=True)
    store.endpoint = f"http://127.0.0.1:{server.port}"
    threading.Thread(target=server.serve_forever, daemon=True).start()
    try:
        yield store
    finally:
        server.shutdown()
