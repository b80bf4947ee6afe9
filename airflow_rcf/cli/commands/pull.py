"""rcf pull"""

from argparse import Namespace
from pathlib import Path

from airflow_rcf.cli import main
from airflow_rcf.cli.terminal import AddCommand, logs_aside, print_error
from airflow_rcf.settings.errors import Stop, quoted


def add_to(add_command: AddCommand) -> None:
    parser = add_command("pull", help="bring a tenant's instances, or a Drive folder's control files, into a folder")
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    parser.add_argument("--drive", metavar="PATH", help="in place of the instances, this Drive folder's control files")
    parser.add_argument("--connection", default="lusid_default", metavar="ID", help="the tenant's Airflow connection")
    parser.add_argument("--force", action="store_true", help="write over files that differ")
    parser.set_defaults(command=pull)


def pull(options: Namespace) -> int:
    from airflow_rcf.connectors.environment import Environment
    from airflow_rcf.record_capture.pulling import Pull

    pulled = Pull(Environment(options.folder, options.connection))
    with logs_aside():
        if options.drive:
            pulled.control_files(options.drive)
        else:
            pulled.instances()
    files = {options.folder / name: content for name, content in pulled.files.items()}
    edited = [path for path, content in files.items() if path.exists() and path.read_bytes() != content]
    if edited and not options.force:
        raise Stop(f"{quoted(edited)} would change, so nothing was written. Use --force, or another folder.")
    for path, content in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    for note in pulled.notes:
        print_error(note)
    if not pulled.definitions:
        raise Stop("The tenant has no dataflow or record capture instance.")
    return main(["check", "--", *(str(options.folder / path) for path in pulled.definitions.values())])
