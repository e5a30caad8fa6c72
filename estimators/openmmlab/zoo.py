"""Finding a config, and its published weights, without importing OpenMMLab."""

from importlib.util import find_spec
from pathlib import Path

from estimators.spec import Weights
from posecore.errors import UserError, unknown_name


def _packaged(package: str) -> Path:
    found = find_spec(package)
    if found is None or found.origin is None:
        raise UserError(f"{package} is not installed. Run `make openmmlab` in the liftbench checkout.")
    return Path(found.origin).parent / ".mim"


def find_config(package: str, name: str) -> tuple[Path, Weights]:
    """`name` is a file, or the name of one of the configs that `package` ships."""
    folders = [_packaged(package) / "configs"]
    if package == "mmdet":
        folders.append(_packaged("mmpose") / "demo" / "mmdetection_cfg")  # The person detectors.
    if Path(name).is_file():
        config = Path(name).resolve()
    else:
        shipped = {path.stem: path for folder in reversed(folders) for path in sorted(folder.rglob("*.py"))}
        if name.removesuffix(".py") not in shipped:
            hint = str(unknown_name(f"{package} config", name, shipped)).partition(" Choose from")[0]
            raise UserError(f"{hint} Give a file, or the name of one under {folders[0]}.")
        config = shipped[name.removesuffix(".py")].resolve()
    is_shipped = config.is_relative_to(folders[0].resolve())
    return config, (is_shipped and _published(config)) or Weights("unknown", "unknown")


def _published(config: Path) -> Weights | None:
    """The zoo lists each config's checkpoint in a YAML file beside it."""
    import yaml

    for index in sorted(config.parent.glob("*.yml")):
        for model in yaml.safe_load(index.read_bytes()).get("Models") or ():
            if Path(model.get("Config", "")).name == config.name and str(model.get("Weights")).startswith("http"):
                training_data = str((model.get("Metadata") or {}).get("Training Data", "see the config"))
                return Weights("Apache-2.0", training_data, url=model["Weights"])
    return None
