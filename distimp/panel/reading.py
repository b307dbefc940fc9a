"""Read a panel from files."""

from typing import Any

import pyarrow as pa

from distimp.panel.files import Paths, find_files, in_threads, key_by_name, path_list, shown
from distimp.panel.names import flat_name, label_group
from distimp.panel.options import Names, Options
from distimp.panel.panel import Panel, Scan
from distimp.panel.parquet import sample_pieces, scan_pieces
from distimp.panel.pieces import list_pieces
from distimp.panel.preparation import Preparation
from distimp.panel.roles import assign_roles, floats_to_sample


def read_panel(
    paths: Paths,
    target: str,
    *,
    horizon: int | None = None,
    label_end: str | None = None,
    date: str | None = None,
    asset: str | None = None,
    features: Names = None,
    exclude: Names = None,
    weight: str | None = None,
    transform: str | Preparation = "rank",
    universe: str | None = None,
    allow: Names = None,
    date_format: str | None = None,
    storage_options: dict[str, Any] | None = None,
) -> Panel:
    """Read a panel from Parquet files."""
    options = Options.checked(locals())
    files = find_files(paths, storage_options)
    files, notes = key_by_name(files, list_pieces(files[0])[0].names, options.date, options.asset)
    types, pieces = {}, []
    for schema, own in in_threads(list_pieces, files):
        types |= {flat_name(each.name): each.type for each in schema}
        pieces += own
    types |= {key: pa.string() for key, _ in files[0].keys if key not in types}
    sample = sample_pieces(pieces, types, floats_to_sample(types, options))
    roles, unused = assign_roles(sample, options, label_group(schema.names))
    scan = Scan(sample, roles, unused, *scan_pieces(pieces, roles, None), in_memory=False)
    return Panel.from_scan(scan, options, map(shown, path_list(paths)), notes)
