import pytest

from tests import standin
from tests.shared import shared


@pytest.fixture
def standin_file(tmp_path):
    """Writes a parity case's checkpoint, and removes it afterwards: some take gigabytes."""
    path = tmp_path / "standin.pth"

    def write(case):
        standin.write(shared(f"parity/{case}"), path)
        return path

    yield write
    path.unlink(missing_ok=True)
