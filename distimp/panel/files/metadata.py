"""What a Parquet file's metadata says of its columns, beyond their types."""

import json
from collections.abc import Collection, Iterable

import pyarrow as pa

_PARTITIONS = b"distimp.partition_keys"


def saved_categories(schema: pa.Schema) -> set[str]:
    """The columns that pandas saved as categories; Parquet restores only those of text."""
    described = (schema.pandas_metadata or {}).get("columns", [])
    return {str(each["name"]) for each in described if each["pandas_type"] == "categorical"}


def with_categories(table: pa.Table, categories: Collection[str]) -> pa.Table:
    """Restore those of these categories that the table has."""
    for place, name in enumerate(table.schema.names):
        if name in categories:
            table = table.set_column(place, name, table[place].dictionary_encode())
    return table


def saved_partitions(schema: pa.Schema) -> list[str]:
    """The columns that were partition keys before the files were converted."""
    return json.loads((schema.metadata or {}).get(_PARTITIONS, "[]"))


def described(schema: pa.Schema, partitions: Iterable[str]) -> pa.Schema:
    """The schema, with the metadata that the functions above read."""
    as_pandas = pa.Schema.from_pandas(schema.empty_table().to_pandas(), preserve_index=False)
    return schema.with_metadata(as_pandas.metadata | {_PARTITIONS: json.dumps(sorted(partitions))})
