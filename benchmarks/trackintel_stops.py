"""Labels GeoLife with trackintel, and prints the seconds of that step. Usage: trackintel_stops.py INPUT OUTPUT"""

import sys
import time

import geopandas
import pandas as pd
import trackintel


def main(source, target):
    table = pd.read_csv(source)
    positions = trackintel.Positionfixes(
        {"user_id": table["uid"], "tracked_at": pd.to_datetime(table["datetime"], utc=True)},
        geometry=geopandas.points_from_xy(table["lng"], table["lat"], crs=4326),
    )
    started = time.perf_counter()
    labelled, _ = positions.generate_staypoints(
        dist_threshold=50, time_threshold=10, gap_threshold=15, include_last=True, exclude_duplicate_pfs=False
    )
    print(time.perf_counter() - started)
    table.assign(staypoint_id=labelled["staypoint_id"]).to_csv(target, index=False)


if __name__ == "__main__":
    main(*sys.argv[1:])
