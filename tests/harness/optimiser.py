"""A compile whose optimiser fails still gives an exact result, and only warns. To a test that is a failure."""

WARNING = "the optimiser failed"


def optimiser_failure(program):
    """The warning, or None."""
    return next((text for text in program.report["warnings"] if text.startswith(WARNING)), None)
