"""A real PostgreSQL on loopback, and a proxy that cuts connections to it."""

import os
import pwd
import shutil
import socket
import subprocess
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path
from uuid import uuid4

PASSWORD = "s3cret-Pw"
FRAME = b"\x28\xb5\x2f\xfd"  # how the payload of a frame begins


def programs():
    """The folder of PostgreSQL's programs, which Debian keeps off the path."""
    found = shutil.which("initdb") or max(
        Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=""
    )
    return Path(found).resolve().parent if found else None


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Cluster:
    def __init__(self):
        self.folder, self.port = Path(tempfile.mkdtemp(prefix="kgwf-pg-")), free_port()
        self.data, self._user = self.folder / "data", {}
        (self.folder / "password").write_text(PASSWORD)
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root
            nobody = pwd.getpwnam("nobody")
            self._user = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            os.chown(self.folder, nobody.pw_uid, nobody.pw_gid)
            (self.folder / "password").chmod(0o644)
        options = "--no-sync", "--no-locale", "-EUTF8", "-Ukgwf", "-Apassword", "--pwfile=password"
        self.run(programs() / "initdb", *options, "data")
        self.start()

    def run(self, *command):
        subprocess.run(
            command, cwd=self.folder, check=True, stdout=subprocess.DEVNULL, **self._user
        )

    def start(self):
        options = f"-p {self.port} -c listen_addresses=127.0.0.1 -c unix_socket_directories="
        self.run(programs() / "pg_ctl", "start", "-Ddata", "-llog", "-o", options)

    def stop(self):
        """Stop it as a crash would."""
        self.run(programs() / "pg_ctl", "stop", "-Ddata", "-mimmediate")

    def url(self, store=None, port=None):
        place = f"127.0.0.1:{port or self.port}/postgres"
        return f"postgresql://kgwf:{PASSWORD}@{place}?sslmode=disable&store={store or uuid4().hex}"

    def sql(self, statement, *values):
        import psycopg

        with psycopg.connect(self.url().partition("&")[0], autocommit=True) as connection:
            cursor = connection.execute(statement, values or None)
            return cursor.fetchall() if cursor.description else None

    def close(self):
        with suppress(subprocess.CalledProcessError):
            self.stop()
        shutil.rmtree(self.folder)


class Proxy:
    """Passes connections on to a port on loopback.

    `mode` is "refuse" or "silent" for as long as it is set. With "lose commit" or "lose answer" it
    cuts one connection at its next commit, and then goes over to the mode `then`.
    """

    def __init__(self, target):
        self._target, self._sockets = target, set()
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port, self.mode, self.then = self._listener.getsockname()[1], None, None
        self.losses = 0
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        with suppress(OSError):
            while near := self._listener.accept()[0]:
                try:
                    if self.mode == "refuse":
                        raise ConnectionRefusedError
                    far = socket.create_connection(("127.0.0.1", self._target))
                except OSError:
                    near.close()
                    continue
                self._sockets |= {near, far}
                doomed = threading.Event()
                for pair in ((near, far), (far, near)):
                    pair[0].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    threading.Thread(target=self._pump, args=(*pair, doomed), daemon=True).start()

    def _pump(self, source, target, doomed):
        with suppress(OSError):
            is_asking, is_near = False, source.getsockname()[1] == self.port
            while data := source.recv(2**16):
                if (mode := self.mode or "").startswith("lose") and is_near and FRAME in data:
                    self.mode, is_asking = self.then, True
                    self.losses += 1
                    if mode == "lose commit":
                        break
                    doomed.set()
                if (doomed.is_set() or self.mode == "refuse") and not is_asking:
                    break
                if self.mode != "silent" or is_asking:
                    target.sendall(data)
        _shut(source, target)
        self._sockets.discard(source)
        source.close()

    def cut(self, mode=None):
        self.mode = mode
        _shut(*self._sockets.copy())

    def close(self):
        _shut(self._listener)
        self._listener.close()
        self.cut("refuse")


def _shut(*sockets):
    for each in sockets:
        with suppress(OSError):
            each.shutdown(socket.SHUT_RDWR)


def soon(look, seconds=30):
    """Wait until a look gives something true, and give that."""
    give_up = time.monotonic() + seconds
    while not (found := look()):
        assert time.monotonic() < give_up, "it has not happened in time"
        time.sleep(0.02)
    return found
