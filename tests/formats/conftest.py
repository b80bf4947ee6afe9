import polars as pl
import pytest

from airflow_rcf.expressions.fields import Fields, stack
from airflow_rcf.formats.contract import EXTRA, FAULT, LINE, PARSERS, WRITERS, CutOff, ParseRequest


class Read:
    """What a parser made of a file."""

    def __init__(self, parser, path, reads):
        self.warnings, self.cut_off, batches = [], None, []
        try:
            for batch in parser.read(path, ParseRequest("in", reads, reads_all=not reads, warn=self.warnings.append)):
                batches.append(batch)
        except CutOff as error:
            self.cut_off = str(error)
        frame = stack(batches) if batches else pl.DataFrame(schema={LINE: pl.UInt32})
        frame = frame if FAULT in frame else frame.with_columns(pl.lit(None).alias(FAULT))
        self.faults = dict(frame.filter(pl.col(FAULT).is_not_null()).select(LINE, FAULT).rows())
        self.extra = frame[EXTRA].drop_nulls().to_list() if EXTRA in frame else []
        self.fields = Fields(frame.filter(pl.col(FAULT).is_null()))
        self.lines = self.fields.frame[LINE].to_list()

    def __getitem__(self, name):
        return self.fields[name].text.to_list()

    @property
    def records(self):
        """The sound records, without their empty fields."""
        rows = self.fields.frame.to_dicts()
        return [{name: row[name] for name in self.fields.names if row[name] is not None} for row in rows]

    @property
    def is_whole(self):
        return not self.faults and not self.cut_off


@pytest.fixture(scope="session")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("formats") / "in"

    def read(parser, content, reads=(), **settings):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return Read(PARSERS.find(parser).of(settings), path, reads)

    return read


@pytest.fixture(scope="session")
def write(tmp_path_factory):
    path = tmp_path_factory.mktemp("formats") / "out"

    def write(format, columns, /, **settings):
        """The file, and why each record that is not in it was refused."""
        writer, names = WRITERS.find(format).of(settings), list(columns)
        frame = pl.DataFrame({name: pl.Series(texts, dtype=pl.String) for name, texts in columns.items()})
        objections = writer.objections(Fields(frame), names)
        frame = frame if objections is None else frame.filter(objections.is_null())
        with path.open("wb") as out:
            writer.write((Fields(batch) for batch in (frame.head(1), frame.clear(), frame.slice(1))), names, out)
        return path.read_bytes().decode(), [] if objections is None else objections.drop_nulls().to_list()

    return write
