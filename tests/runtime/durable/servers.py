"""Postgres and PgBouncer on loopback, for as long as a test needs them."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

POSTGRES = Path(__file__).parents[3] / ".cache/postgres/env"
PASSWORD = "sesame-4471"

_NOBODY = 65534


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class PostgresServer:
    def __enter__(self):
        assert POSTGRES.exists(), "run .ci/setup/postgres.sh first"
        self.port, self._folder = free_port(), Path(tempfile.mkdtemp(prefix="postgres-"))
        self._home, self._options = POSTGRES.resolve(), {"cwd": self._folder}
        if os.geteuid() == 0:  # Neither server runs as root.
            os.chown(self._folder, _NOBODY, _NOBODY)
            self._options |= {"user": _NOBODY, "group": _NOBODY, "extra_groups": []}
            if subprocess.run(["test", "-x", self._home / "bin"], **self._options).returncode:
                self._home = shutil.copytree(self._home, self._folder / "env", symlinks=True)
        (self._folder / "password").write_text(PASSWORD)
        settings = "-D data -U owner --pwfile password -A scram-sha-256 -E UTF8 --no-locale -N"
        initdb = [self._home / "bin/initdb", *settings.split()]
        subprocess.run(initdb, check=True, stdout=subprocess.DEVNULL, **self._options)
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self._folder)

    def url(self, database="postgres", user="owner", port=None):
        return f"postgresql://{user}:{PASSWORD}@127.0.0.1:{port or self.port}/{database}"

    def start(self):
        command = [self._home / "bin/postgres", "-D", "data", "-h", "127.0.0.1", "-k", ""]
        self._process = self._serving([*command, "-p", str(self.port)], self.url())

    def stop(self, *, crash=True):
        self._process.send_signal(signal.SIGQUIT if crash else signal.SIGINT)
        self._process.wait()

    def sql(self, statement, url=None):
        import psycopg

        with psycopg.connect(url or self.url(), autocommit=True) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else None

    def new_database(self, options=""):
        name = f"test_{uuid4().hex}"
        self.sql(f"CREATE DATABASE {name} {options}")
        return name

    @contextmanager
    def behind_pgbouncer(self, database):
        """Its URL through PgBouncer, which gives each transaction another connection."""
        port = free_port()
        (self._folder / "users").write_text(f'"owner" "{PASSWORD}"\n')
        (self._folder / "pgbouncer.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={self.port}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            "auth_type = scram-sha-256\nauth_file = users\n"
            "pool_mode = transaction\ndefault_pool_size = 4\nserver_round_robin = 1\n"
        )
        url, program = self.url(database, port=port), shutil.which("pgbouncer")
        with self._serving([program or "/usr/sbin/pgbouncer", "pgbouncer.ini"], url) as bouncer:
            try:
                yield url
            finally:
                bouncer.kill()

    def _serving(self, command, url):
        import psycopg

        log = self._folder / "log"
        with log.open("a") as output:
            process = subprocess.Popen(command, stdout=output, stderr=output, **self._options)
        while True:
            try:
                self.sql("SELECT 1", url)
                return process
            except psycopg.OperationalError:
                assert process.poll() is None, log.read_text()
                time.sleep(0.05)
