import pytest

from tests import memory, standin
from tests.shared import shared


@pytest.fixture
def standin_file(tmp_path):
    """Writes a parity case's checkpoint, and removes it afterwards: some take gigabytes."""
    path = tmp_path / "standin.pth"

    def write(case):
        standin.write(shared(f"parity/{case}"), path)
        memory.release()
        return path

    yield write
    path.unlink(missing_ok=True)
