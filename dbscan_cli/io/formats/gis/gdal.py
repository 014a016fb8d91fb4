"""Turns GDAL's errors and warnings into ours."""

from collections.abc import Iterator
from contextlib import contextmanager
from warnings import catch_warnings, simplefilter

from dbscan_cli.diagnostics import warn
from dbscan_cli.errors import DataError, shortened

_LONGEST_MESSAGE = 200
_MOST_WARNINGS = 3


@contextmanager
def gdal_messages(action: str, name: str) -> Iterator[None]:
    """Runs a block that does `action`, read or write, to the file of that name."""
    from pyogrio.errors import DataLayerError, DataSourceError

    with catch_warnings(record=True) as caught:
        simplefilter("ignore")
        simplefilter("always", RuntimeWarning)  # as which GDAL's own arrive
        try:
            yield
        except (DataSourceError, DataLayerError, UnicodeError) as error:
            cause = shortened(str(error).partition("; It might help")[0].rstrip(". "), _LONGEST_MESSAGE)
            raise DataError(f"Cannot {action} {name}: {cause}.") from error
    messages = dict.fromkeys(shortened(str(warning.message), _LONGEST_MESSAGE) for warning in caught)
    for message in list(messages)[:_MOST_WARNINGS]:
        if "/vsimem/" not in message:  # about the name of GDAL's copy in memory
            warn(f"{name}: {message}")
