"""Objects in S3 give the same results as files, and appear whole or not at all."""

import base64
import gzip
import io
import json
import os
import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from command import ENVIRONMENT, SAMPLES
from s3_server import ACCESS_KEY, SECRET, serving

MOONS = (SAMPLES / "moons.csv").read_bytes()
POINTS = b"x,y\n0,0\n0,1\n9,9\n"
LABELLED = b"x,y,cluster,cluster_role\n0,0,0,core\n0,1,0,core\n9,9,-1,noise\n"
CLUSTER = "cluster -c x,y --eps 1 --min-samples 2 -q"

pytestmark = pytest.mark.skipif("WINEPREFIX" in os.environ, reason="Under Wine 8, pyarrow's uploads arrive malformed")


@pytest.fixture(scope="module")
def server():
    with serving() as store:
        yield store


@pytest.fixture(autouse=True)
def store(server, monkeypatch, tmp_path_factory):
    """An empty bucket. Every command in this file has settings for this server, and no others."""
    server.reset()
    variables = server.variables(tmp_path_factory.mktemp("aws"))
    for environment in (ENVIRONMENT, os.environ):
        for name in [name for name in environment if name.startswith("AWS_")]:
            monkeypatch.delitem(environment, name)
        for name, value in variables.items():
            monkeypatch.setitem(environment, name, value)
    return server


def parquet(**columns):
    pq.write_table(pa.table(columns), file := io.BytesIO())
    return file.getvalue()


@pytest.mark.parametrize("name", ["a b+é%20.csv", "a.jsonl.zst", "a.parquet", "a.arrow"])
def test_objects_are_written_and_read_as_files_are(shell, store, name):
    store["moons"] = gzip.compress(MOONS)
    shell(f"cluster s3://bucket/moons --eps 0.14 -o 's3://bucket/{name}'")
    shell(f"cluster sample_data/moons.csv --eps 0.14 -o '{name}'")
    assert store[name] == (shell / name).read_bytes()
    again = "cluster -c x,y --eps 0.1 --label-column again"
    assert shell(f"{again} 's3://bucket/{name}'").out == shell(f"{again} '{name}'").out


def test_other_outputs(shell, store):
    others = "--report s3://bucket/r.json --cluster-table s3://bucket/t.csv --save-model s3://bucket/m"
    shell(f"{CLUSTER} {others}", POINTS)
    assert json.loads(store["r.json"])["noise"] == 1 and len(store["t.csv"].splitlines()) == 2
    assert shell(f"predict {shell.write('m', store['m'])}", "x,y\n0,0.5\n5,5\n").labels == [0, -1]
    before = store.contents()
    shell(f"{CLUSTER} --save-model s3://bucket/m --max-noise 1%", POINTS + b"7,7\n", code=3)
    assert store.contents() == before


def test_a_prefix_with_partitions_and_a_long_listing(shell, store):
    for number in range(1001):  # these fill the first page
        store[f"t/_logs/{number}"] = b"x"
    store["t/day=1/a.parquet"] = parquet(x=[0, 0], y=[0, 1])
    store["t/day=2/no-suffix"] = parquet(x=[9], y=[9])
    store["t/day=2/notes.txt"] = store["t/.hidden.parquet"] = store["t2/other.parquet"] = b"text"
    result = shell(f"{CLUSTER} s3://bucket/t/")
    assert result.labels == [0, 0, -1] and result.column("day", int) == [1, 1, 2]


@pytest.mark.parametrize(
    ("marker", "prefix", "kind"),
    [
        ("_delta_log/0.json", "t/day=1", "Delta"),
        ("metadata/1.metadata.json", "t", "Iceberg"),
        (".hoodie/p", "", "Hudi"),
    ],
)
def test_table_formats_are_refused(shell, store, marker, prefix, kind):
    store["t/day=1/a.parquet"], store[f"t/{marker}"] = parquet(x=[0], y=[0]), b"{}"
    shell.fails(f"{CLUSTER} s3://bucket/{prefix}", "", 1, kind, "Export")


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        ("s3://bucket/none.csv", 1, "Cannot read s3://bucket/none.csv: there is no such object"),
        ("s3://bucket/none/", 1, "no such prefix"),
        ("s3://bucket/texts", 1, "holds no Parquet"),
        ("-o s3://none/out.csv", 1, "Cannot write s3://none/out.csv: there is no such bucket"),
        ("-o s3://bucket/texts", 1, "it is a prefix"),
        ("-o s3://bucket/a.gpkg", 2, "GeoPackage"),
        ("--track s3://bucket/model", 2, "--track needs a file"),
        ("s3://bucket/texts/a.csv -o s3://bucket/texts/a.csv --only noise", 2, "would overwrite the input"),
        ("s3://bucket/texts/a.csv --report s3://bucket/texts/a.csv", 2, "would overwrite the input"),
        ("-o s3://bucket/a --report s3://bucket/a", 2, "would both go"),
        ("s3://bucket/t -o s3://bucket/t/out --scheduler local", 2, "overlaps the input"),
        ("s3://bucket/t -o s3://bucket/texts --scheduler local", 2, "no earlier run wrote"),
        ("s3://bucket/texts/a.csv -o out --scheduler local", 2, "only Parquet"),
    ],
)
def test_refusals(shell, store, arguments, code, words):
    store["texts/a.csv"], store["t/a.parquet"] = POINTS, parquet(x=[0], y=[0])
    before = store.contents()
    shell.fails(f"{CLUSTER} {arguments}", POINTS, code, words)
    assert store.contents() == before


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (f"s3://{ACCESS_KEY}:{SECRET}@bucket/a.csv", "AWS_*"),
        (f"-o s3://bucket/a.csv?secret_key={SECRET}", "AWS_*"),
        (f"https://127.0.0.1/a.csv?token={SECRET}", "| dbscan cluster"),
        (f"-o gs://{SECRET}@bucket/a.csv", "not gs://"),
    ],
)
def test_a_refused_url_is_not_shown(shell, arguments, words):
    message = shell(f"{CLUSTER} {arguments}", POINTS, code=2).err
    assert words in message and "never" not in message.lower()


def test_an_object_is_replaced_in_place_unless_it_changed(shell, store):
    store["a.csv"] = POINTS
    shell(f"{CLUSTER} s3://bucket/a.csv -o s3://bucket/a.csv")
    assert store["a.csv"] == LABELLED
    store["a.csv"] = POINTS
    store.on("GET /bucket/a.csv", lambda *_: store.__setitem__("a.csv", POINTS.replace(b"9", b"8")))
    shell.fails(f"{CLUSTER} s3://bucket/a.csv -o s3://bucket/a.csv", "", 1, "changed during the run")
    assert store["a.csv"] == POINTS.replace(b"9", b"8")


def test_a_failed_run_keeps_the_earlier_object(shell, store):
    store["out.csv"] = b"earlier"
    shell(f"{CLUSTER} --save-model m", POINTS)
    shell("predict m -o s3://bucket/out.csv", POINTS + b"1,1\n" * 300_000 + b"1,oops\n", code=1)  # fails midway
    assert store["out.csv"] == b"earlier"


def test_an_upload_of_several_parts_is_whole_or_absent(shell, store):
    store["out.parquet"], content = b"earlier", random.Random(0).randbytes(11 * 2**20)
    shell.write("big.parquet", {"x": [0], "y": [0], "content": [content]})
    store.on(r"PUT .*partNumber=2", store.deny, times=1)
    line = f"{CLUSTER} big.parquet -o s3://bucket/out.parquet --report r.json"
    shell.fails(line, "", 1, "Cannot write s3://bucket/out.parquet: access is denied")
    assert store["out.parquet"] == b"earlier"
    shell(line)
    assert pq.read_table(io.BytesIO(store["out.parquet"]))["content"].to_pylist() == [content]


def test_a_dropped_connection_is_retried(shell, store):
    store["a.csv"] = POINTS
    store.on("GET /bucket/a.csv", store.drop, times=2)
    assert shell(f"{CLUSTER} s3://bucket/a.csv").out == LABELLED
    store.on("GET /bucket/a.csv", store.drop)
    shell.fails(f"{CLUSTER} s3://bucket/a.csv", "", 1, "Cannot read s3://bucket/a.csv: the connection failed")


def test_a_busy_server_is_retried(shell, store):
    def busy(environ, start_response):
        start_response("503 Slow Down", [("Content-Type", "application/xml")])
        return [b"<Error><Code>SlowDown</Code></Error>"]

    store["a.csv"] = MOONS
    store.on("GET", busy, times=2)
    assert shell(f"{CLUSTER} s3://bucket/a.csv").out == shell(CLUSTER, MOONS).out


def test_denied_access_does_not_show_the_server_s_text(shell, store):
    store["a.csv"] = MOONS
    store.on("GET", store.deny)
    message = shell(f"{CLUSTER} s3://bucket/a.csv", code=1).err
    assert "access is denied" in message and ACCESS_KEY not in message


def test_missing_credentials(shell, store):
    store["a.csv"] = POINTS
    environment = {name: value for name, value in ENVIRONMENT.items() if value not in (ACCESS_KEY, SECRET)}
    assert "AWS_ACCESS_KEY_ID" in shell(f"{CLUSTER} s3://bucket/a.csv", code=1, env=environment).err


@pytest.mark.parametrize("has_keys", [False, True])
def test_a_public_bucket_needs_no_keys(shell, store, has_keys):
    store["t/a.parquet"] = parquet(x=[0, 0], y=[0, 1])

    def allow_only_unsigned(environ, start_response):
        if "HTTP_AUTHORIZATION" in environ:
            return store.deny(environ, start_response)
        environ["HTTP_AUTHORIZATION"] = "AWS4-HMAC-SHA256 Credential=anyone/20270101/us-east-1/s3/aws4_request"
        return None

    store.on("", allow_only_unsigned)
    environment = {name: value for name, value in ENVIRONMENT.items() if has_keys or value not in (ACCESS_KEY, SECRET)}
    assert shell(f"{CLUSTER} s3://bucket/t/ s3://bucket/t/a.parquet", env=environment).labels == [0] * 4


def test_a_bucket_in_another_region_is_followed(shell, store):
    def redirect(environ, start_response):
        if "/eu-west-2/" in environ["HTTP_AUTHORIZATION"]:
            return None
        start_response("301 Moved Permanently", [("x-amz-bucket-region", "eu-west-2")])
        return [b""]

    store["a.csv"] = POINTS
    store.on("", redirect)
    shell(f"{CLUSTER} s3://bucket/a.csv -o s3://bucket/b.csv")
    assert store["b.csv"] == LABELLED


def test_the_proxy_variables(shell, store):
    store["a.csv"], logins = POINTS, set()
    store.on("", lambda environ, _: logins.add(environ.get("HTTP_PROXY_AUTHORIZATION")))
    plain = {name: value for name, value in ENVIRONMENT.items() if "proxy" not in name.lower()}
    plain["HTTP_PROXY"] = store.endpoint.replace("//", "//me:p%40ss@")  # the server also answers as a proxy does
    assert shell(f"{CLUSTER} s3://bucket/a.csv", env=plain).out == LABELLED
    assert logins == {"Basic " + base64.b64encode(b"me:p@ss").decode()}
    logins.clear()
    shell(f"{CLUSTER} s3://bucket/a.csv", env=plain | {"NO_PROXY": "127.0.0.1"})
    assert logins == {None}
    message = shell(
        f"{CLUSTER} s3://bucket/a.csv", code=2, env=plain | {"HTTP_PROXY": "socks5://me:pass@127.0.0.1"}
    ).err
    assert "HTTP_PROXY" in message and "pass" not in message


def test_a_small_object_of_a_prefix_takes_one_request_for_its_size_and_one_for_its_content(shell, store):
    requests = []
    for number in range(40):
        store[f"t/{number:02}.parquet"] = parquet(x=[number], y=[0])
    store.on(r".*\.parquet", lambda environ, _: requests.append(environ["REQUEST_METHOD"]))
    assert shell(f"{CLUSTER} s3://bucket/t/").column("x", int) == list(range(40))
    assert sorted(requests) == ["GET"] * 40 + ["HEAD"] * 40


def test_an_object_that_changes_while_it_is_read(shell, store):
    store["a.csv"] = POINTS
    store.on("GET /bucket/a.csv", lambda *_: store.__setitem__("a.csv", POINTS + b"5,5\n"))
    shell.fails(f"{CLUSTER} s3://bucket/a.csv", "", 1, "changed during the run")


def test_uploads_have_a_content_type(shell, store):
    shell(f"{CLUSTER} -o s3://bucket/a.csv.gz --plot s3://bucket/a.html --report s3://bucket/a.json", POINTS)
    types = [store.content_type(f"a.{suffix}") for suffix in ("csv.gz", "html", "json")]
    assert types == ["application/octet-stream", "text/html", "application/json"]


@pytest.mark.parametrize("setting", ["endpoint_url = {}", "services = own\n[services own]\ns3 =\n  endpoint_url = {}"])
def test_settings_come_from_the_profile(store, tmp_path, monkeypatch, setting):
    from dbscan_cli.io.files.s3 import parse_url

    config = f"[default]\nregion = us-east-1\n[profile work]\nregion = eu-west-1\n{setting.format(store.endpoint)}\n"
    (tmp_path / "config").write_text(config)
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
    monkeypatch.setenv("AWS_PROFILE", "work")
    monkeypatch.setattr("dbscan_cli.io.files.s3._region_of", lambda _, expected, __: expected)
    monkeypatch.delenv("AWS_REGION")
    monkeypatch.delenv("AWS_ENDPOINT_URL")
    path = parse_url("s3://bucket/a.csv")  # makes no request
    assert (path.region, path.endpoint) == ("eu-west-1", store.endpoint)


def test_dask_reads_and_replaces_a_prefix(shell, store):
    store["t/day=1/a.parquet"], store["t/day=2/a.parquet"] = parquet(x=[0, 9], y=[0, 9]), parquet(x=[0], y=[1])
    store["out/part-0000005.parquet"], store["out/_DBSCAN_CLI"] = b"earlier", b"part-0000005.parquet\n"
    store["out/_part-0000000-0123456789ab.tmp"] = b"of a killed run"
    shell(f"{CLUSTER} s3://bucket/t --scheduler local -j 1 -o s3://bucket/out/")
    marker, *parts = [key for key in store.contents() if key.startswith("out/")]
    assert [f"out/{name}" for name in store[marker].decode().split()] == parts
    result = pa.concat_tables(pq.read_table(io.BytesIO(store[key])) for key in parts)
    assert result["cluster"].to_pylist() == [0, -1, 0] and result["day"].to_pylist() == [1, 1, 2]


@pytest.mark.parametrize("denied", ["_part-0000001", "part-0000001", "_DBSCAN_CLI"])
def test_a_failure_at_any_step_keeps_the_earlier_result(store, denied):
    from dbscan_cli.distributed.prefix import staged_objects
    from dbscan_cli.errors import DataError
    from dbscan_cli.io.files.s3 import parse_url

    def write(content):
        with staged_objects(parse_url("s3://bucket/out"), 2) as objects:
            for each in objects:
                each.write(content)

    write(b"earlier")
    before = store.contents()
    store.on(f"PUT /bucket/out/{denied}", store.deny)
    with pytest.raises(DataError, match="access is denied"):
        write(b"later")
    assert store.contents() == before and list(before.values()).count(b"earlier") == 2


def test_only_the_committed_run_is_read(shell, store):
    store["out/part-0000000-aaaaaaaaaaaa.parquet"] = parquet(x=[0, 0], y=[0, 1])
    store["out/part-0000000-bbbbbbbbbbbb.parquet"] = parquet(x=[9], y=[9])
    store["out/_DBSCAN_CLI"] = b"part-0000000-aaaaaaaaaaaa.parquet\n"
    assert shell(f"{CLUSTER} s3://bucket").labels == [0, 0]
    store["out/_DBSCAN_CLI"] += b"part-0000001-aaaaaaaaaaaa.parquet\n"
    shell.fails(f"{CLUSTER} s3://bucket/out", "", 1, "lacks objects")


def test_a_local_run_loads_nothing_for_s3(shell):
    loaded = shell.bash("python -X importtime -m dbscan_cli cluster sample_data/moons.csv --eps 0.1 -o out.csv").err
    assert "files.outputs" in loaded and "files.s3" not in loaded and "_s3fs" not in loaded


def test_a_model_is_saved_and_used_in_the_store(shell, store):
    store["a.csv"] = POINTS
    fitted = shell(f"{CLUSTER} s3://bucket/a.csv --save-model s3://bucket/a.model")
    assert shell("predict s3://bucket/a.model s3://bucket/a.csv").labels == fitted.labels
    for line in "predict s3://key:hunter2@bucket/a.model", "cluster --plot s3://key:hunter2@bucket/a.gif":
        assert "hunter2" not in shell(line, POINTS, code=2).err
