"""SQL over tables in memory. A query can see those tables and nothing else: no files, network or extensions."""

from collections.abc import Mapping
from tempfile import TemporaryDirectory

import polars as pl

from tabpilot.data.names import refuse_repeats
from tabpilot.errors import TabpilotError, listed

_NO_EXTENSIONS = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
_SEAL = "SET python_enable_replacements = false; SET enable_external_access = false; SET lock_configuration = true"


def run_sql(query: str, tables: Mapping[str, pl.DataFrame]) -> pl.DataFrame:
    import duckdb

    with TemporaryDirectory() as spill, duckdb.connect(config={"temp_directory": spill, **_NO_EXTENSIONS}) as database:
        try:
            database.execute(f"SET TimeZone = 'UTC'; {_SEAL}")
            for name, table in tables.items():
                database.register(name, table.to_arrow())
            statements = database.extract_statements(query)
            if [statement.type for statement in statements] != [duckdb.StatementType.SELECT]:
                raise TabpilotError("The SQL must be one SELECT query. For several steps, use WITH.")
            result = database.sql(query)
            refuse_repeats(result.columns)
            return result.pl()
        except duckdb.PermissionException as error:
            raise TabpilotError("SQL can read only the tables that are given to wrangle, not files.") from error
        except duckdb.Error as error:
            raise TabpilotError(f"The SQL failed over the tables {listed(tables)}. {error}") from error
