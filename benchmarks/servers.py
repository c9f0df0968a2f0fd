"""A server in a process of its own, on loopback."""

import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress


@contextmanager
def running_server(*command: str) -> Iterator[tuple[str, int]]:
    """Runs Python with `command` and a free port, and gives the API's address and the pid."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    options = ["--host", "127.0.0.1", "--port", str(port), "--log-level", "ERROR"]
    with subprocess.Popen(
        [sys.executable, *command, *options], stderr=subprocess.DEVNULL
    ) as process:
        try:
            while process.poll() is None:
                with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                    break
                time.sleep(0.1)
            else:
                raise RuntimeError(f"The server {command} ended with status {process.returncode}.")
            yield f"http://127.0.0.1:{port}/v1", process.pid
        finally:
            process.kill()
