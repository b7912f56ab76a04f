"""Reading an export as a build does, and looking at what came of it. `invented/` has a small export of each format."""

import shutil
from dataclasses import dataclass
from pathlib import Path
from tempfile import mkdtemp

from ehr_pipeline.records import engine
from ehr_pipeline.records.ingest import Records, ingest
from ehr_pipeline.records.schema import COLUMNS, PROVENANCE
from ehr_pipeline.workspace.folder import Workspace

INVENTED = Path(__file__).parent / "invented"


@dataclass
class Read:
    records: Records

    def rows(self, columns, source):
        """The rows in order, with dates as text and no time at midnight."""
        with engine.connect(self.records.folder) as db:
            found = db.execute(f"SELECT {columns} FROM {source} ORDER BY ALL").fetchall()
        return [tuple(map(_plain, row)) for row in found]

    def tables(self):
        """Every row, without its provenance."""
        facts = f"COLUMNS(lambda name: name NOT IN {list(PROVENANCE)})"
        with engine.connect(self.records.folder) as db:
            return {table: db.execute(f"SELECT {facts} FROM {table} ORDER BY ALL").fetchall() for table in COLUMNS}

    def left_out(self, table):
        return self.records.profile.tables[table].left_out

    def remarks(self, table):
        return self.records.profile.tables[table].remarks


def _plain(value):
    return str(value).removesuffix(" 00:00:00") if hasattr(value, "year") else value


def read(export, scratch, **options):
    return Read(ingest(Workspace(Path(mkdtemp(dir=scratch))), export, **options))


def copy_of(name, scratch):
    return shutil.copytree(INVENTED / name, scratch / "export")


def edit(path, old, new):
    text = path.read_text(encoding="utf-8")
    assert old in text
    path.write_text(text.replace(old, new), encoding="utf-8")


def write_table(path, header, *rows):
    path.write_text("\n".join([header, *rows, ""]), encoding="utf-8")


def zipped(folder):
    return Path(shutil.make_archive(str(folder), "zip", folder.parent, folder.name))
