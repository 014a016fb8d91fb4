"""Running out of disk or memory."""

import sys

import pytest
from command import table_of

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full and a working memory cap")


@on_linux
def test_a_full_disk(shell):
    shell.fails("cluster --eps 1 -o /dev/full", "x,y\n1,2\n", 1, "No space left")
    shell.fails("cluster --eps 1 -o /dev/full --format parquet", "x,y\n1,2\n", 1, "No space left")


@on_linux
def test_exhausted_memory(shell):
    result = shell.bash("(yes 1,2 || true) | (ulimit -v 2500000; dbscan cluster --eps 1 -j 2 -o out.csv)", code=1)
    assert "Out of memory" in result.err and "--scheduler" in result.err and shell.files() == []


@pytest.mark.posix
def test_a_file_size_limit(shell):
    import resource

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    assert "too large" in shell("cluster --eps 1 -o out.csv", table_of("x", *range(500)), code=1, preexec_fn=limit).err
    assert shell.files() == []


@pytest.mark.parametrize(
    "error",
    [
        "pa.ArrowException('Unknown error: Failed to launch worker thread: Resource temporarily unavailable')",
        "OSError('Could not deserialize thrift: std::bad_alloc')",
        "OSError('ZSTD decompression failed: Allocation error : not enough memory')",
    ],
)
def test_a_lack_of_memory_is_not_blamed_on_the_file(shell, error):
    """Which allocation a real cap stops depends on the machine, so Arrow's reports of it are raised here."""
    shell.write("in.parquet", {"x": [1.0]})
    script = [
        "import pyarrow as pa, pyarrow.parquet as pq",
        "from dbscan_cli.__main__ import main",
        f"def fail(*_): raise {error}",
        "pq.ParquetFile.iter_batches = fail",
        "main()",
    ]
    shell.write("run.py", "\n".join(script))
    message = shell.bash("python run.py cluster in.parquet --eps 1", code=1).err
    assert "Out of memory" in message and "damaged" not in message


@pytest.mark.parametrize(
    "name",
    [
        "out of memory.csv",
        pytest.param("std::bad_alloc.parquet", marks=pytest.mark.posix),
        "can't start new thread.gpkg",
    ],
)
def test_the_users_words_are_not_a_lack_of_memory(shell, name):
    missing = shell.bash(f'dbscan cluster "{name}" --eps 1', code=1).err
    shell.write(name, b"PAR1\0\0")
    damaged = shell.bash(f'dbscan cluster "{name}" --eps 1', code=1).err
    assert name in missing and "Out of memory" not in missing + damaged
