"""Tables held as Arrow data, which Parquet, Arrow and GIS files share."""
