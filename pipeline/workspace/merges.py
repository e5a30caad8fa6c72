"""Reading a merge back from the input that it made."""

from collections.abc import Mapping
from dataclasses import dataclass

from pydantic import TypeAdapter

from merge import STRATEGIES, Merge
from pipeline.workspace.inputs import Input
from posecore.errors import UserError


@dataclass(frozen=True)
class StoredMerge:
    """How a merged input was made, which is all that new video needs."""

    strategy: str
    members: list[str]
    """In the order that `Merge.apply` takes them."""
    fitted: Mapping[str, object]
    companion_of: str | None = None
    """The merge whose best member this is, alone under the same correction."""

    def restore(self) -> Merge:
        stored_as = STRATEGIES[self.strategy].stored_as
        if stored_as is None:
            raise UserError(f"The strategy '{self.strategy}' cannot be applied to new video: it sets no `stored_as`.")
        return stored_as.model_validate(self.fitted)


def stored_merge(input_: Input) -> StoredMerge | None:
    record = input_.record
    if record.kind != "merged" or record.provenance is None:
        return None
    return TypeAdapter(StoredMerge).validate_python(record.provenance.settings | {"fitted": record.fitted})
