"""`segvox recipes` and `segvox stages`."""

from typing import Annotated

import typer

app = typer.Typer()


@app.command()
def recipes(name: Annotated[str | None, typer.Argument(help="A recipe to print.")] = None) -> None:
    """List the built-in recipes, or print one to edit."""
    from ...cluster.errors import InputError, suggestion
    from ..graph.catalogue import recipe_file, recipe_names
    from ..graph.recipe import read_recipe

    names = recipe_names()
    if name is None:
        for each in sorted(names, key=lambda each: each.startswith("study")):
            print(f"{each:{max(map(len, names))}}  {read_recipe(each).options['description']}")
    elif name in names:
        typer.echo(recipe_file(name).read_bytes(), nl=False)
    else:
        raise InputError(f"there is no built-in recipe {name}. {suggestion(name, names)}")


@app.command()
def stages(
    name: Annotated[str | None, typer.Argument(help="A kind of stage to print.")] = None,
) -> None:
    """Print the kinds of stage that recipes can use, with their settings."""
    from ...cluster.errors import InputError, suggestion
    from ..graph.catalogue import KINDS, stage_kind
    from ..graph.reference import reference_page, section

    if name is not None and name not in KINDS:
        raise InputError(f"there is no kind of stage {name}. {suggestion(name, KINDS)}")
    typer.echo((section(name, stage_kind(name)) if name else reference_page()).encode(), nl=False)
