import pytest
from jointie_scipy import Milp

from jointie.testing import CHECKS


@pytest.mark.parametrize("check", CHECKS)
def test_contract(check):
    check(Milp())
