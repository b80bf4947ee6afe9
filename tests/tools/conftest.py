from types import SimpleNamespace

import pytest

from airflow_rcf.cli import main


@pytest.fixture
def rcf(capfd):
    def call(*arguments):
        capfd.readouterr()
        status = main(list(map(str, arguments)))
        out, err = capfd.readouterr()
        return SimpleNamespace(status=status, out=out, err=err)

    return call
