"""GeoPackage, Shapefile and FlatGeobuf, read and written by GDAL."""

from dbscan_cli.io.formats.gis.read import join_files, read_file
from dbscan_cli.io.formats.gis.write import write_table

__all__ = ["join_files", "read_file", "write_table"]
