from tests.jointie.runner.lab import lab_fixture  # noqa: F401
