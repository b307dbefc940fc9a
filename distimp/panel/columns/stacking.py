"""Stack Arrow tables whose columns and types differ from file to file."""

from collections.abc import Collection, Iterable
from itertools import groupby

import pyarrow as pa

from distimp.errors import InputError


def common_schema(schemas: Iterable[pa.Schema]) -> pa.Schema:
    """Every column, in a type that holds all its cells: text, if nothing else does."""
    distinct = [schema for schema, _ in groupby(schemas)]
    if len(distinct) == 1:
        return distinct[0]
    seen: dict[str, dict[pa.DataType, None]] = {}
    for schema in distinct:
        for name, kind in zip(schema.names, schema.types, strict=True):
            seen.setdefault(name, {})[kind] = None
    return pa.schema({name: common_type(kinds) for name, kinds in seen.items()})


def stack(tables: list[pa.Table], schema: pa.Schema | None = None) -> pa.Table:
    """Tables one below the other; a column that one lacks is missing there."""
    schema = schema or common_schema(table.schema for table in tables)
    return pa.concat_tables([_conform(table, schema) for table in tables] or [schema.empty_table()])


def common_type(kinds: Collection[pa.DataType]) -> pa.DataType:
    """A type that holds the cells of all these."""
    try:
        schemas = [pa.schema({"": kind}) for kind in kinds]
        return pa.unify_schemas(schemas, promote_options="permissive").types[0]
    except pa.ArrowException:
        if nested := list(filter(pa.types.is_nested, kinds)):
            return nested[0]  # as a rule, the other files have no value there
        real = (pa.types.is_floating, pa.types.is_integer, pa.types.is_boolean, pa.types.is_null)
        numeric = all(any(test(kind) for test in real) for kind in kinds)
        return pa.float64() if numeric else pa.string()


def _conform(table: pa.Table, schema: pa.Schema) -> pa.Table:
    if table.schema == schema:
        return table
    own = dict(zip(table.schema.names, table.columns, strict=True))
    columns = [_as_type(own.get(each.name), each, len(table)) for each in schema]
    return pa.table(columns, schema=schema)


def _as_type(column: pa.ChunkedArray | None, field: pa.Field, n_rows: int) -> pa.ChunkedArray:
    if column is None or column.null_count == n_rows:
        return pa.nulls(n_rows, field.type)
    try:
        return column.cast(field.type, safe=False)
    except pa.ArrowException:
        raise InputError(
            f"Column {field.name!r} is of type {column.type} in one file, which doesn't fit its "
            "type in another. Save it alike in all, or remove it."
        ) from None


def plain_types(data: pa.Table | pa.RecordBatch) -> pa.Table:
    """Without pandas' metadata, and in types that every Arrow function takes."""
    table = pa.table(data).replace_schema_metadata()
    for place, kind in enumerate(table.schema.types):
        if getattr(kind, "extension_name", None) == "pandas.period":
            column = pa.array(table[place].to_pandas().dt.to_timestamp())
        elif (plain := _plain(kind)) is not kind:
            column = table[place].cast(plain, safe=False)
        else:
            continue
        table = table.set_column(place, table.field(place).name, column)
    return table


def _plain(kind: pa.DataType) -> pa.DataType:
    if pa.types.is_dictionary(kind):
        return pa.dictionary(pa.int32(), _plain(kind.value_type), kind.ordered)
    if pa.types.is_decimal(kind):
        return pa.float64()
    return pa.string() if pa.types.is_string_view(kind) or pa.types.is_large_string(kind) else kind
