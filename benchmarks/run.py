"""Runs the benchmarks, and prints Markdown tables. Usage: run.py [SUITE...], or `all`."""

import sys
from importlib import import_module

SUITES = {
    "engine": "engine.run",
    "python": "engine.run_estimators",
    "command": "commands.run",
    "cores": "cores.run",
    "kdist": "engine.run_k_distances",
    "jobs": "commands.run_jobs",
    "embeddings": "commands.run_embeddings",
    "vectors": "vectors.run",
    "million-vectors": "vectors.run_million",
    "topics": "topics.run",
    "topics-speed": "topics.run_speed",
    "manifold-tables": "topics.run_tables",
    "million-topics": "topics.run_million",
    "shapes": "corners.run_shapes",
    "many": "corners.run_many",
    "files": "corners.run_files",
    "options": "corners.run_options",
    "scaling": "scaling.run",
    "hierarchy": "hierarchy.run",
    "hdbscan": "hierarchy.run_commands",
    "suggestions": "suggestions.run",
    "labelled": "suggestions.run_labelled",
    "quality": "quality.run",
    "tables": "quality.run_tables",
    "distances": "distances.run",
    "stops": "stops.run",
    "formats": "formats.run",
    "answers": "answers.run",
    "describing": "describing.run",
    "pages": "pages.run",
    "cron": "cron.run",
    "streaming": "streaming.run",
    "year": "cron.run_year",
    "dask": "scheduler.run",
}


def main(names):
    if set(names) - {"all", *SUITES}:
        sys.exit(f"The suites are {', '.join(SUITES)} and all.")
    for name in SUITES if "all" in names else names or ["engine", "command"]:
        print(f"## {name}\n", flush=True)
        module, function = SUITES[name].split(".")
        getattr(import_module(module), function)()


if __name__ == "__main__":
    main(sys.argv[1:])
