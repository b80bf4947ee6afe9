import pytest

pytest.register_assert_rewrite("rules.desk")


@pytest.fixture
def desk(tmp_path):
    """Rules judge a plan after every step has done its work, so fused runs alone test them."""
    from rules.desk import SEED, Desk

    return Desk(tmp_path).seed(SEED)
