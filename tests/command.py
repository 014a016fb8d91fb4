"""Runs the command in a temporary folder: the installed one for scripts and terminals, else a fork (`forks.py`)."""

import csv
import io
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
from contextlib import suppress
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from forks import run_forked, run_in_process

ROOT = Path(__file__).parents[1]
SAMPLES = ROOT / "sample_data"
FIXTURES = ROOT / "tests" / "fixtures"
WINDOWS = sys.platform == "win32"
BIN = Path(sysconfig.get_path("scripts"))
DBSCAN = str(BIN / ("dbscan.exe" if WINDOWS else "dbscan"))
ENVIRONMENT = {**os.environ, "PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"}
ENVIRONMENT.pop("PYTHONDONTWRITEBYTECODE", None)  # or every command would compile the package again


def _split(line):
    """Splits a command line as bash does, but keeps the separators in a path that starts with a Windows drive."""
    return shlex.split(re.sub(r"\b[A-Z]:\\\S+", lambda path: path[0].replace("\\", "/"), line))


class Result:
    def __init__(self, done):
        self.out, self.err = done.stdout, done.stderr.decode()

    @property
    def rows(self):
        return list(csv.DictReader(io.StringIO(self.out.decode("utf-8-sig"), newline="")))

    def column(self, name, kind=str):
        return [kind(row[name]) if row[name] else None for row in self.rows]

    @property
    def labels(self):
        return self.column("cluster", int)

    @property
    def json(self):
        return json.loads(self.out)


class Shell:
    def __init__(self, folder):
        self.folder = folder
        if WINDOWS:  # where a symbolic link needs a privilege
            shutil.copytree(SAMPLES, folder / "sample_data", copy_function=shutil.copyfile)
        else:
            (folder / "sample_data").symlink_to(SAMPLES)

    def __truediv__(self, name):
        return self.folder / name

    def files(self):
        return sorted(path.name for path in self.folder.iterdir() if path.name != "sample_data")

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, dict | pa.Table):
            pq.write_table(pa.table(content) if isinstance(content, dict) else content, path)
        else:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return name

    def parquet(self, name):
        return pq.read_table(self.folder / name)

    def _run(self, arguments, stdin, code, **options):
        stdin = stdin.encode() if isinstance(stdin, str) else stdin
        # Dask starts processes of its own, which a forked one must not.
        if arguments[0] != DBSCAN or options or "--scheduler" in arguments or "SPAWN" in os.environ:
            options = {"env": ENVIRONMENT, **options}
            done = subprocess.run(arguments, input=stdin, capture_output=True, cwd=self.folder, timeout=240, **options)
        elif WINDOWS:
            done = run_in_process(arguments, stdin, self.folder)
        else:
            done = run_forked(arguments, stdin, self.folder, ENVIRONMENT, timeout=240)
        result = Result(done)
        assert "Traceback" not in result.err and "RuntimeWarning" not in result.err, result.err
        assert done.returncode == code, result.err
        return result

    def __call__(self, line, stdin=b"", code=0, **options):
        return self._run([DBSCAN, *_split(line)], stdin, code, **options)

    def bash(self, script, code=0):
        """Runs a script. On Windows it must be one call of python or dbscan; other scripts need the `posix` marker."""
        if WINDOWS:
            program, *arguments = _split(script)
            return self._run([{"python": sys.executable, "dbscan": DBSCAN}[program], *arguments], b"", code)
        return self._run(["bash", "-eo", "pipefail", "-c", script], b"", code)

    def report(self, line, stdin=b""):
        return self(f"{line} -q -o /dev/null --report -", stdin).json

    def fails(self, line, stdin, code, *words):
        """Asserts that the command fails with a short message that contains these words, and writes nothing."""
        before = self.files()
        result = self(line, stdin, code)
        assert not result.out and self.files() == before and len(result.err.splitlines()) <= 2, result.err
        assert all(word in result.err for word in words), result.err

    def on_terminal(self, line, **variables):
        """Runs the command on an 80-column terminal, and returns its exit code and output."""
        ours, theirs = os.openpty()
        environment = {**ENVIRONMENT, "TERM": "xterm", "COLUMNS": "80", **variables}
        process = subprocess.Popen(
            [DBSCAN, *shlex.split(line)], stdin=theirs, stdout=theirs, stderr=theirs, cwd=self.folder, env=environment
        )
        os.close(theirs)
        received = b""
        with suppress(OSError):
            while chunk := os.read(ours, 65536):
                received += chunk
        os.close(ours)
        return process.wait(), received.decode()


def table_of(header, *rows):
    return "".join(
        ",".join(map(str, row if isinstance(row, tuple | list) else [row])) + "\n" for row in (header, *rows)
    )
