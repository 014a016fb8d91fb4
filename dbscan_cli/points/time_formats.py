from dbscan_cli.points.times import NO_INFERENCE as NO_INFERENCE
