"""The built-in recipes."""

from pathlib import Path

FOLDER = Path(__file__).parents[1] / "recipes"


def recipe_names() -> list[str]:
    return sorted(file.stem for file in FOLDER.glob("*.yaml"))


def recipe_file(name: str) -> Path:
    return FOLDER / f"{name}.yaml"
