"""rcf book"""

import sys
from argparse import Namespace
from pathlib import Path

from airflow_rcf.cli.terminal import AddCommand, say, show_table
from airflow_rcf.settings.errors import Place


def add_to(add_command: AddCommand) -> None:
    actions = add_command("book", help="fill or read a local book").add_subparsers(required=True, metavar="ACTION")
    parser = actions.add_parser("import", help="add portfolios, groups, instruments and cut labels")
    parser.add_argument("folder", type=Path, metavar="DIR")
    parser.add_argument("seed", type=Path, metavar="SEED.json")
    parser.set_defaults(command=import_seed)
    parser = actions.add_parser("export", help="print a table")
    parser.add_argument("folder", type=Path, metavar="DIR")
    parser.add_argument("table", metavar="TABLE", help="such as holdings, transactions, instruments or portfolios")
    parser.add_argument("--json", action="store_true", help="print an object a line")
    parser.set_defaults(command=export)


def import_seed(options: Namespace) -> int:
    from airflow_rcf.books.local.seed import Seed
    from airflow_rcf.definition.documents import Documents

    seed = Seed.of(Documents(options.seed.parent).read(options.seed.name), place=Place(str(options.seed), 1))
    seed.import_into(options.folder)
    counts = (f"{name.replace('_', ' ')}: {len(items):,}" for name, items in seed if items)
    say(f"Imported into {options.folder}: {', '.join(counts) or 'nothing'}.")
    return 0


def export(options: Namespace) -> int:
    import polars as pl

    from airflow_rcf.books.local.export import export_table, json_lines
    from airflow_rcf.expressions.dates import format_instants
    from airflow_rcf.expressions.numbers import format_numbers

    rows = export_table(options.folder, options.table)
    if options.json:
        for batch in rows.iter_slices(50_000):
            sys.stdout.buffer.write((json_lines(batch).str.join("\n").item() + "\n").encode())
    elif rows.is_empty():
        say(f"The book has no {options.table}.")
    else:
        numbers = rows.select(pl.selectors.decimal()).columns
        instants = format_instants(pl.selectors.datetime().as_expr()).str.strip_suffix("T00:00:00Z")
        texts = rows.with_columns(format_numbers(pl.col(numbers))).with_columns(instants.name.keep()).cast(pl.String)
        filled = texts.select(column for column in texts if (column != "{}").any())
        show_table(filled.columns, filled.iter_rows(), right=numbers)
    return 0
