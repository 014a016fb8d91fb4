"""Makes and writes all that the output options of `cluster` and `predict` ask for."""

from typing import Any

import numpy as np
import pyarrow as pa

from dbscan_cli.commands.job import Job
from dbscan_cli.commands.results import Extra, Results
from dbscan_cli.engine.run import Engine, Parameters
from dbscan_cli.points.categories import read_categories
from dbscan_cli.results.labelled import Labelled, as_table, point_column, role_column
from dbscan_cli.tables.outputs import STANDARD_OUTPUT
from dbscan_cli.tables.write import write_rows, write_table


def added_columns(results: Results, job: Job, labelled: Labelled, engine: Engine, parameters: Parameters) -> pa.Table:
    points, clustering = labelled.points, labelled.clustering
    columns: dict[str, Any] = {"": point_column(points, clustering.labels)}
    if clustering.core is not None:
        columns["_role"] = role_column(labelled.roles)
    for extra in results.extras:
        if extra is Extra.SIZE:
            columns["_size"] = labelled.sizes()
        elif extra is Extra.DISTANCES:
            for cluster in range(clustering.count):
                columns[f"_distance_{cluster}"] = point_column(points, labelled.shapes.distances_to(cluster))
        else:
            columns[f"_{extra}"] = point_column(points, _per_point(extra, job, labelled, engine, parameters))
    truth, propagate = results.named_columns(points.table.names)
    if propagate is not None:
        columns["_label"] = labelled.propagated(propagate)
    if truth is not None:
        from dbscan_cli.results.scoring import geometry_scores, is_sampled, truth_scores

        scores = truth_scores(points.by_point(read_categories(points.table, truth).codes), clustering.labels)
        job.facts["scores"] = scores | geometry_scores(points.cloud, clustering, job.running.seed)
        job.facts["scores_sampled"] = is_sampled(points.cloud)
    return as_table({results.label_column + suffix: column for suffix, column in columns.items()})


def write_results(results: Results, job: Job, labelled: Labelled, added: pa.Table) -> None:
    """The rows go last: a reader that stops early ends the run."""
    _write_cluster_table(results, job, labelled)
    summarise(job)
    _plot(job, labelled)
    keep = labelled.rows_with(results.roles) if results.roles else None
    if results.previews:
        job.preview(labelled.points.table, added, keep)
    else:
        write_rows(results.target(job.outputs, "-o"), labelled.points.table, added, keep, job.warnings)


def _write_cluster_table(results: Results, job: Job, labelled: Labelled) -> None:
    if results.cluster_table is None:
        return
    from dbscan_cli.results.cluster_table import cluster_table

    clusters = cluster_table(labelled, results.label_column)
    if not results.wants_geojson:
        write_table(results.target(job.outputs, "--cluster-table"), clusters)
        return
    from dbscan_cli.results.geojson import write_geojson

    if not labelled.points.selection.geographic:
        job.warnings.append("The GeoJSON holds the table's own coordinates. Maps take them as longitude and latitude.")
    with job.outputs["--cluster-table"].writing() as file:
        write_geojson(file, labelled, clusters)


def summarise(job: Job) -> None:
    def draw(console: Any) -> Any:
        from dbscan_cli.display.summary import cluster_summary

        return cluster_summary(job.facts, console)

    job.summarise(draw)


def _per_point(extra: Extra, job: Job, labelled: Labelled, engine: Engine, parameters: Parameters) -> np.ndarray:
    cloud = labelled.points.cloud
    if extra is Extra.NEIGHBORS:
        counts = engine.neighbour_counts(parameters.eps or 0)
        return counts if cloud.weights is not None else counts.astype(np.int64)
    if extra is Extra.KDIST:
        return engine.k_distances(parameters.min_samples)
    if extra is Extra.DISTANCE:
        return labelled.shapes.distances()
    from dbscan_cli.engine.scores.silhouette import silhouettes
    from dbscan_cli.results.scoring import is_sampled

    job.facts["scores_sampled"] = is_sampled(cloud)
    return (
        silhouettes(cloud, labelled.clustering, job.running.seed, every_row=True).without_noise
        if len(cloud)
        else np.empty(0)
    )


def _plot(job: Job, labelled: Labelled) -> None:
    if job.running.plot is None:
        return
    from dbscan_cli.display.projection import Projection
    from dbscan_cli.display.sketches import cluster_sketch
    from dbscan_cli.display.summary import headline, run_title

    projection, title = Projection(labelled.points), f"{run_title(job.facts, job.facts)}: {headline(job.facts)}"
    if job.running.plot == STANDARD_OUTPUT:
        job.show(lambda console: cluster_sketch(projection, labelled.clustering, title, console))
    job.plot(lambda figures: figures.cluster_figure(projection, labelled.clustering, title))
