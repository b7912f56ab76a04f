"""Where a user's database is, from its SQLAlchemy URL."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from sqlalchemy import URL, make_url
from sqlalchemy.exc import ArgumentError

from ehr_pipeline.suites.database.store.source import Source
from ehr_pipeline.workspace.errors import EhrError
from ehr_pipeline.workspace.folder import Workspace
from ehr_pipeline.workspace.settings import with_variables

ENGINES = {"sqlite": "SQLite", "duckdb": "DuckDB", "postgresql": "PostgreSQL"}
_EXAMPLES = "sqlite:///clinic.db, duckdb:///clinic.duckdb or postgresql://reader:${PASSWORD}@host/name"


@dataclass(frozen=True)
class Address:
    """The file or the server of a user's database."""

    engine: str
    """One of `ENGINES`."""
    setting: str
    """The setting in which the user gave the address, which messages name."""
    url: str
    """The URL without its password."""
    path: Path | None = None
    password: str | None = field(default=None, repr=False)

    @classmethod
    def parse(cls, text: str, setting: str, folder: Path) -> Self:
        """Read a URL. A relative path starts at `folder`, and a variable can stand for the URL or for its password."""
        text = text.strip()
        if re.fullmatch(r"\$\{\w+\}", text):
            text = with_variables(text, setting)
        try:
            url = make_url(text)
        except (ArgumentError, ValueError):  # whose message would quote the password
            raise EhrError(f"{setting} is not a database's URL. Write it like {_EXAMPLES}.") from None
        engine = url.get_backend_name().lower()
        if engine in ("postgres", "postgresql"):
            return cls._of_server(url, setting)
        if engine not in ENGINES:
            raise EhrError(f"{setting} names {engine}, which cannot be read. Write it like {_EXAMPLES}.")
        if url.host or url.database in (None, "", ":memory:"):
            raise EhrError(f"{setting} names no file. Put three slashes before its path, as in {engine}:///clinic.db.")
        name = with_variables(str(url.database), setting).removeprefix("file:")
        path = folder / Path(name).expanduser()
        return cls(engine, setting, f"{engine}:///{path}", path)

    @classmethod
    def _of_server(cls, url: URL, setting: str) -> Self:
        if "@" in f"{url.host}{url.database}":  # the rest of a password, which an error would then quote as the host
            raise EhrError(f"{setting} has more than one @. Write an @ in the password as %40.")
        password = url.password or url.query.get("password")
        query = {name: value for name, value in url.query.items() if name != "password"}
        bare = URL.create("postgresql", url.username, None, url.host, url.port, url.database, query)
        # SQLAlchemy writes a space in an option as +, which PostgreSQL would keep. A + in a name is a real one.
        location, mark, options = bare.render_as_string().partition("?")
        written = f"{location}{mark}{options.replace('+', '%20')}".replace(" ", "%20")
        return cls(
            "postgresql", setting, written, password=with_variables(str(password), setting) if password else None
        )


@dataclass(frozen=True)
class UserServer:
    """The way to a database on a server. Its address is read only when it is needed, since that may take a password."""

    workspace: Workspace
    address: Callable[[], Address]
    accepts_writer: bool
    check: Callable[[Source], None] | None = None
    """Raises unless a snapshot holds the data that was built on. Without it, queries read the data as it is now."""
