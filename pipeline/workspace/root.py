"""Opening a workspace, finding what it holds, and telling what is stale."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from functools import cached_property
from pathlib import Path

import numpy as np

from pipeline.workspace.dataset import Dataset, DatasetRecord, Sequence
from pipeline.workspace.inputs import GROUND_TRUTH, GroundTruth, Input, InputKind, InputRecord
from pipeline.workspace.provenance import Provenance
from pipeline.workspace.runs import Run, RunRecord, TrainingFolder
from pipeline.workspace.storage import Record, Shelf, digest, file_name
from posecore.errors import UserError, unknown_name

FORMAT_VERSION = 2
"""Format 2 only adds fields and files to format 1, so both are read alike."""
_LONGEST_NAME = 80


class _Marker(Record):
    format: int


class Workspace:
    """Opening one reads and writes nothing but its format version."""

    def __init__(self, folder: Path | str) -> None:
        self.folder = Path(folder)
        self.results, self.jobs = self.folder / "results", self.folder / "jobs"
        self._marker, self._dataset_file = self.folder / "workspace.json", self.folder / "dataset.json"
        if self.folder.is_file():
            raise UserError(f"{self.folder} is a file. Give --workspace a folder.")
        self._stored_format()

    def _stored_format(self) -> int | None:
        found = _Marker.read(self._marker).format if self._marker.exists() else None
        if found is not None and not 1 <= found <= FORMAT_VERSION:
            raise UserError(
                f"{self.folder} has format version {found}, and this release reads versions up to {FORMAT_VERSION}. "
                "Upgrade liftbench; nothing was changed."
            )
        return found

    def begin_writing(self) -> None:
        """Raise an older format to this release's, so that older releases refuse what they would misread."""
        if self._stored_format() != FORMAT_VERSION:
            _Marker(format=FORMAT_VERSION).write(self._marker)

    def lock(self, name: str, doing: str, wait: bool = True) -> AbstractContextManager[None]:
        """Be the only command at work on `name`. `doing` says what that is to a user who has to wait."""
        from pipeline.workspace.locks import locked  # Commands that only read start sooner without it.

        return locked(self.folder / ".locks" / digest(name), doing, wait)

    def key(self, folder: Path) -> str:
        """A name for one of the workspace's folders that is the same wherever the workspace is mounted."""
        return folder.relative_to(self.folder).as_posix()

    # The data set

    @property
    def is_prepared(self) -> bool:
        return self._dataset_file.exists()

    @cached_property
    def dataset(self) -> Dataset:
        if not self.is_prepared:
            raise UserError(f"{self.folder} holds no data set. Run `liftbench prepare` first, or give --workspace.")
        return Dataset(DatasetRecord.read(self._dataset_file), self.folder / "motion")

    def dataset_problem(self) -> str | None:
        changed = [stamp.path for stamp in self.dataset.record.sources if stamp.has_changed()]
        return (
            f"{changed[0]} changed after the data set was prepared. Run `liftbench prepare` again" if changed else None
        )

    def fresh_dataset(self) -> Dataset:
        if problem := self.dataset_problem():
            raise UserError(f"{problem}: what it does not affect is kept.")
        return self.dataset

    def set_dataset(self, record: DatasetRecord, motions: Mapping[str, np.ndarray]) -> None:
        """Register the data set, with the world joints by fingerprint. What came from an earlier one stays on disk."""
        self.begin_writing()
        dataset = Dataset(record, self.folder / "motion")
        dataset.store(motions)
        record.write(self._dataset_file)
        self.dataset = dataset

    # Inputs

    def input_shelf(self, name: str) -> Shelf:
        return Shelf(self.folder / "inputs" / file_name(name))

    def _current_input(self, shelf: Shelf) -> Input | None:
        version = shelf.current
        return Input(InputRecord.read(version / "input.json"), version, self.dataset) if version else None

    def find_input(self, name: str) -> Input | None:
        if name == GROUND_TRUTH:
            return GroundTruth(self.folder / "inputs", self.dataset)
        return self._current_input(self.input_shelf(name))

    def inputs(self) -> list[Input]:
        """Every input, stale or not, in the order of the tables: estimators, merges, `gt`."""
        found = filter(None, (self._current_input(Shelf(folder)) for folder in self.folder.glob("inputs/*/")))
        stored = sorted(found, key=lambda each: (each.record.kind == "merged", each.name))
        return [*stored, GroundTruth(self.folder / "inputs", self.dataset)]

    def fresh_input(self, name: str) -> Input:
        found = self.find_input(name)
        if found is None:
            raise unknown_name("input", name, [each.name for each in self.inputs()])
        if problem := self.input_problem(found):
            raise UserError(f"The input '{name}' is {problem}.")
        return found

    def input_problem(self, input_: Input) -> str | None:
        """Why the input cannot be used, and the fix; None if it can."""
        provenance = input_.record.provenance
        if provenance is None:
            return None
        fix = f"Run `liftbench {provenance.stage}{' --replace' * (provenance.stage == 'import')}` for it again"
        if cause := self._staleness(provenance):
            return f"stale: {cause}. {fix}"
        if missing := input_.missing():
            total = len(self.dataset.sequences)
            return f"incomplete: {len(missing)} of {total} sequences are missing or have changed. {fix}"
        return None

    def _staleness(self, provenance: Provenance) -> str | None:
        for name, fingerprint in provenance.inputs.items():
            source = self.find_input(name)
            if source is None or source.fingerprint != fingerprint:
                return f"the input '{name}' or the data set changed"
            if self.input_problem(source):
                return f"the input '{name}' is out of date"
        return provenance.outdated()

    def members(self, input_: Input) -> list[Input]:
        names = input_.record.provenance.inputs if input_.record.provenance else ()
        return list(filter(None, map(self.find_input, names)))

    def is_fine_tuned(self, input_: Input) -> bool:
        """Whether the input has seen the data set's labels. A merge has if a member has, or is `gt`."""
        seen = (each.name == GROUND_TRUTH or self.is_fine_tuned(each) for each in self.members(input_))
        return input_.record.fine_tuned or any(seen)

    def boxes_file(self, detection: Provenance, sequence: Sequence) -> Path:
        return self.folder / "boxes" / detection.fingerprint / f"{sequence.key}.npy"

    def check_name(self, name: str, kind: InputKind, replace: bool = True) -> None:
        """Refuse a name that lists cannot hold, or that would displace an input unasked."""
        if not name.isprintable() or "," in name or name != name.strip() or not 0 < len(name) <= _LONGEST_NAME:
            raise UserError(f"{name!r} cannot name an input. Use 1 to {_LONGEST_NAME} characters, without commas.")
        if name.lower() == GROUND_TRUTH:
            raise UserError(f"'{GROUND_TRUTH}' is the projected ground truth. Choose another --name.")
        existing = self.find_input(name)
        if existing and existing.record.kind != kind:
            raise UserError(
                f"The name '{name}' belongs to an input that was {existing.record.kind}. Choose another --name."
            )
        if existing and not replace:
            raise UserError(f"The name '{name}' is in use. Choose another --name, or give --replace.")

    def new_input(self, record: InputRecord) -> Input:
        """Return the version that `record` describes, with whatever sequences it already has. Nothing is written."""
        assert record.provenance is not None
        return Input(record, self.input_shelf(record.name).folder / record.provenance.fingerprint, self.dataset)

    def stored_record(self, input_: Input) -> InputRecord | None:
        """What the command that began this version said of it."""
        path = input_.folder / "input.json"
        return InputRecord.read(path) if path.exists() else None

    def note_arithmetic(self, input_: Input, arithmetic: str, device: str) -> None:
        """Record how a part of this version was computed. `publish` keeps that."""
        record = self.stored_record(input_) or input_.record
        assert record.provenance is not None
        if (provenance := record.provenance.computed_in(arithmetic, device)) != record.provenance:
            record.model_copy(update={"provenance": provenance}).write(input_.folder / "input.json")

    def publish(self, input_: Input) -> None:
        """Make this version the one that its name means."""
        record, made = input_.record, self.stored_record(input_)
        if record.provenance and made and made.provenance:
            record = record.model_copy(update={"provenance": made.provenance.with_files_of(record.provenance)})
        if record != made:
            self.begin_writing()
            record.write(input_.folder / "input.json")
        self._make_current(input_.folder)

    def _make_current(self, version: Path) -> None:
        if Shelf(version.parent).current != version:
            self.begin_writing()
            Shelf(version.parent).make_current(version)

    # Runs

    def new_run(self, lifter: str, recipe: str, input_name: str, provenance: Provenance, seed: int) -> Run:
        shelf = self.folder / "runs" / file_name(lifter) / recipe / file_name(input_name)
        return Run(shelf / provenance.fingerprint / f"seed-{seed}")

    def publish_run(self, run: Run, asked: RunRecord) -> None:
        """Make this run's settings, with all their seeds, the ones that tables show."""
        provenance = run.record.provenance.with_files_of(asked.provenance)
        if provenance != run.record.provenance:  # Or a later change at the old path would keep it stale for good.
            self.begin_writing()
            run.describe(asked.model_copy(update={"provenance": provenance, "device": run.record.device}))
        self._make_current(run.folder.parent)

    def base(self, lifter: str, provenance: Provenance, seed: int) -> TrainingFolder:
        return TrainingFolder(self.folder / "bases" / file_name(lifter) / provenance.fingerprint / f"seed-{seed}")

    def finetuning(self, model: str, provenance: Provenance) -> TrainingFolder:
        return TrainingFolder(self.folder / "finetuned" / file_name(model) / provenance.fingerprint)

    def runs(self) -> list[Run]:
        """The finished runs with the latest settings of each lifter, recipe and input, stale or not."""
        versions = filter(None, (Shelf(folder).current for folder in self.folder.glob("runs/*/*/*/")))
        found = [Run(path.parent) for version in versions for path in version.glob("seed-*/run.json")]
        return sorted(found, key=lambda run: (run.record.lifter, run.record.recipe, run.record.input, run.record.seed))

    def unfinished_trainings(self) -> list[Path]:
        patterns = (
            "runs/*/*/*/*/*/state.safetensors",
            "bases/*/*/*/state.safetensors",
            "finetuned/*/*/state.safetensors",
        )
        begun = (TrainingFolder(path.parent) for pattern in patterns for path in self.folder.glob(pattern))
        return sorted(each.folder for each in begun if not each.weights.exists())

    def run_problem(self, run: Run) -> str | None:
        cause = self._staleness(run.record.provenance)
        return cause and f"stale: {cause}. Run `liftbench lift` for it again"
