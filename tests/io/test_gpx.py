"""GPX: tracks, extensions and layers."""

import pyarrow as pa

PAIRS = "--eps 5m -m 2"
STOPS = "--method stops --eps 50m --time time --min-duration 10min"
WAYPOINT = '<wpt lat="50" lon="8"><name>007</name><link href="https://example.org"><text>Home</text></link></wpt>'


def track(north=50, extra=""):
    """Returns a track that rests for 15 minutes and then moves on. Its times have two different offsets."""
    times = [f"2024-05-01T{'10' if n % 2 else '12'}:{5 * n:02}:00{'Z' if n % 2 else '+02:00'}" for n in range(6)]
    points = "".join(
        f'<trkpt lat="{north + step}" lon="8"><time>{time}</time>{extra}</trkpt>'
        for step, time in zip([0, 0, 0, 0, 0.1, 0.2], times, strict=True)
    )
    return f"<trk><trkseg>{points}</trkseg></trk>"


def gpx(*content):
    start = '\ufeff<?xml version="1.0"?>\n<!-- walk -->\n<gpx version="1.1" xmlns="http://www.topografix.com/GPX/1/1">'
    return f"{start}{''.join(content)}</gpx>"


def test_each_track_of_each_file_has_its_own_stops(shell):
    assert shell(f"cluster {STOPS}", gpx(track())).labels == [0, 0, 0, 0, -1, -1]
    shell.write("a.gpx", gpx(track(), track(40)))
    shell.write("b.gpx", gpx(track(30)))
    result = shell(f"cluster a.gpx b.gpx {STOPS} --cluster-table t.parquet")
    assert result.labels == [label for stop in range(3) for label in [stop] * 4 + [-1] * 2]
    assert shell.parquet("t.parquet")["filename"].to_pylist() == ["a.gpx", "a.gpx", "b.gpx"]
    assert "filename" not in result.rows[0] and result.column("track_fid", int) == [0] * 6 + [1] * 6 + [0] * 6
    assert shell.report(f"cluster a.gpx b.gpx {STOPS} --by track_fid")["by"] == ["track_fid"]


def test_the_columns_are_those_that_any_file_fills(shell):
    sensors = '<extensions><power>90</power><a:Sensors xmlns:a="a"><a:hr>120</a:hr><a:sat>on</a:sat></a:Sensors>'
    shell.write("a.gpx", gpx(track()))
    shell.write("b.gpx", gpx(track(extra=f"<ele>410</ele><sat>7</sat>{sensors}</extensions>")))
    shell(f"cluster a.gpx b.gpx {PAIRS} -o out.parquet")
    written = shell.parquet("out.parquet").select(["ele", "sat", "power", "hr", "sat_2"])
    assert [list(row.values()) for row in written.to_pylist()[5:7]] == [[None] * 5, [410, 7, 90, 120, "on"]]
    assert written.schema.types == [pa.float64(), pa.int32(), pa.int64(), pa.int64(), pa.string()]


def test_layer_chooses_a_kind_of_points(shell):
    content = gpx(WAYPOINT, track())
    shell.fails(f"cluster {PAIRS}", content, 1, "several layers: waypoints, track_points", "--layer")
    (row,) = shell(f"cluster {PAIRS} --layer waypoints", content).rows
    assert (row["name"], row["link1_href"], row["link1_text"]) == ("007", "https://example.org", "Home")
    assert shell(f"cluster {PAIRS}", gpx()).rows == []


def test_refusals(shell):
    shell.write("a.gpx", gpx(track()))
    shell.fails(f"cluster a.gpx {PAIRS} -o a.gpx --format csv", "", 2, "read-only")
    shell.fails(f"cluster {PAIRS}", gpx(track())[:-40], 1, "Cannot read")
    shell.fails(f"cluster {PAIRS}", gpx(WAYPOINT, '<wpt lat="50"/>'), 1, "row 2")
