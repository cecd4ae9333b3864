"""Reading a table or a query from a database. Nothing is ever written to it."""

import re
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

import polars as pl

from tabpilot.data.frames import from_columns
from tabpilot.data.passwords import IN_ADDRESS, hide_passwords, hide_passwords_of, respelled
from tabpilot.errors import TabpilotError, listed, unknown

_DRIVERS = {
    **dict.fromkeys(["postgres", "postgresql"], "postgresql+psycopg"),
    **dict.fromkeys(["mysql", "mariadb"], "mysql+pymysql"),
    "sqlserver": "mssql+pymssql",
    "oracle": "oracle+oracledb",
}
_JDBC_OPTIONS = {"user": "username", "username": "username", "password": "password", "databasename": "database"}
_GET_EXTRA = """To add it, run pip install ".[sql]" in tabpilot's folder."""


def is_database(location: Any) -> bool:
    return isinstance(location, str) and bool(re.match(r"jdbc:|[A-Za-z][\w+]+://", location))


def read_database(address: str, table: str | None, query: str | None) -> pl.DataFrame:
    if re.match(r"(?i)(https?|s3a?|gs|ftp|hdfs|abfss?|file)://", address):
        raise TabpilotError(f"{address.partition(':')[0]}:// addresses are not read. Download the file; give its path.")
    if table and query:
        raise TabpilotError("Give a table or a query, not both.")
    try:
        import sqlalchemy
    except ImportError:
        raise TabpilotError(f"Reading a database needs the sql extra. {_GET_EXTRA}") from None
    try:
        engine = sqlalchemy.create_engine(database_url(address), poolclass=sqlalchemy.NullPool)
        with engine.connect().execution_options(postgresql_readonly=True, no_parameters=True) as connection:
            result = connection.exec_driver_sql(query or _select_all(connection, table))
            names, rows = list(result.keys()), result.fetchall()
    except ImportError as error:
        remedy = _GET_EXTRA if error.name == "psycopg" else f"Run: pip install {error.name}"
        problem = f"its driver is absent. {remedy}"
    except (sqlalchemy.exc.SQLAlchemyError, ValueError, TypeError) as error:
        problem = str(getattr(error, "orig", error)).strip()
    else:
        return from_columns(names, list(zip(*rows, strict=True)) or [()] * len(names))
    # Raised out here so that the driver's own error, which may quote the password, is not chained to it.
    raise TabpilotError(f"Cannot read from {hide_passwords(address)}: {hide_passwords_of(address, problem)}")


def database_url(address: str) -> Any:
    """SQLAlchemy's URL for one of its own or a JDBC one."""
    from sqlalchemy import URL, make_url

    if found := re.fullmatch(r"(?:jdbc:sqlite:|sqlite(?:\+\w+)?:///)([^?]*).*", address):
        if not (path := Path(found[1]).expanduser()).is_file():
            raise TabpilotError(f"There is no file {path}.")
        return URL.create("sqlite", database=path.resolve().as_uri(), query={"mode": "ro", "uri": "true"})
    address = re.sub(IN_ADDRESS, _escape_password, address, count=1)
    url = _from_jdbc(address[5:]) if address.startswith("jdbc:") else make_url(address)
    return url.set(drivername=_DRIVERS.get(url.drivername, url.drivername))


def _escape_password(found: re.Match[str]) -> str:
    return respelled(found, quote(unquote(found[1]), safe=""))


def _from_jdbc(address: str) -> Any:
    """Options that only a Java driver knows are dropped, but a request for encryption is kept."""
    from sqlalchemy import make_url

    address = re.sub(r"^oracle:thin:(?:([^/@]+)/([^@]*))?@(?://)?", r"oracle://\1:\2@", address)
    address = re.sub(r"^(oracle://.*@[^/]*)/([\w.]+)\??", r"\1?service_name=\2&", address)
    address = re.sub(r"^(oracle://.*@[^/:]*:\d+):", r"\1/", address)
    base, *pairs = re.split(r"[?&;](?=\w+=|$)", address)
    options = {key.lower(): unquote(value).strip("{}") for key, _, value in (p.partition("=") for p in pairs)}
    fields: dict[str, Any] = {field: options[key] for key, field in _JDBC_OPTIONS.items() if key in options}
    url = make_url(base).set(**fields)
    query = {}
    if url.drivername == "postgresql":
        query = {"sslmode": "verify-full"} if options.get("ssl") == "true" else {}
        query |= {key: options[key] for key in ("sslmode", "sslrootcert", "sslcert", "sslkey") if key in options}
        query |= {"options": f"-csearch_path={options['currentschema']}"} if "currentschema" in options else {}
    elif any(
        options.get(key, "false").lower() not in ("false", "disabled") for key in ("usessl", "sslmode", "encrypt")
    ):
        raise TabpilotError("Its encryption options are Java's. Give a SQLAlchemy URL with those of the Python driver.")
    elif "service_name" in options:
        query = {"service_name": options["service_name"]}
    return url.update_query_dict(query)


def _select_all(connection: Any, table: str | None) -> str:
    """The name is looked up and quoted, so it can never be SQL."""
    from sqlalchemy import inspect

    inspector = inspect(connection)
    schema, _, name = (table or "").partition(".")
    schema, name = (schema, name) if name and schema in inspector.get_schema_names() else ("", table or "")
    names = [*inspector.get_table_names(schema or None), *inspector.get_view_names(schema or None)]
    if not table and len(names) != 1:
        raise TabpilotError(f"Name a table or give a query. It has the tables {listed(names, 25) or '(none)'}.")
    if table and not inspector.has_table(name, schema or None):
        raise unknown("table", name, names)
    quoted = connection.dialect.identifier_preparer.quote
    parts = [quoted(part).replace("%%", "%") for part in (schema, name or names[0]) if part]
    return f"SELECT * FROM {'.'.join(parts)}"
