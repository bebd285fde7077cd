"""The commands. Each module has a Typer `app`, and imports what is heavy only when called."""
