from contextlib import closing

import pytest
from books.examples import SEED

from airflow_rcf.books.local.seed import Seed
from airflow_rcf.books.opening import open_book
from airflow_rcf.connectors.environment import Environment


@pytest.fixture
def environment(tenant, tmp_path):
    from fake_tenant.portfolios import plant

    plant(tenant, SEED)
    return Environment(tmp_path)


@pytest.fixture
def lusid(environment):
    with closing(open_book(environment)) as book:
        yield book


@pytest.fixture
def local(tmp_path):
    Seed.of(SEED).import_into(tmp_path)
    return open_book(Environment(tmp_path, local=tmp_path))


@pytest.fixture(params=["local", "lusid"])
def book(request):
    return request.getfixturevalue(request.param)
