"""A run that breaks a rule of the hardware still returns its outputs, and only logs the hazard."""

import logging
from contextlib import contextmanager


@contextmanager
def logged_hazards():
    """Gives a list that collects the hazards of the runs made inside the block."""
    hazards = []

    def collect(record):
        is_hazard = record.getMessage().startswith("the hardware may compute something else")
        if is_hazard:
            hazards.append(record.getMessage())
        return not is_hazard

    logger = logging.getLogger("markeb")
    logger.addFilter(collect)
    try:
        yield hazards
    finally:
        logger.removeFilter(collect)
