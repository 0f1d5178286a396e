import pytest

pytest.register_assert_rewrite("tests.jointie.report.reader", "tests.jointie.report.reasons")

from tests.jointie.report.reader import chromium_fixture, reader_fixture  # noqa: E402, F401
from tests.jointie.runner.lab import lab_fixture  # noqa: E402, F401
