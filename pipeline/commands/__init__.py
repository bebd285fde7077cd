"""The commands. Each module gives `cli` a Typer `app`, and imports what is heavy when called."""
