"""One exception for each error code of the C API."""


class Error(Exception):
    """Any failure of markeb. The message names the cause and, where there is one, the remedy.

    Where another value of an option would end it, `option` is that keyword, `given` its value and `needed` the nearest
    value that does, such as the smallest budget.
    """

    option: str | None = None
    given: int | None = None
    needed: int | None = None

    def set_remedy(self, option: str, given: int, needed: int) -> None:
        self.option, self.given, self.needed = option.replace("-", "_"), given, needed


class InvalidArgumentError(Error, ValueError):
    """The caller's mistake."""


class InvalidModelError(Error, ValueError):
    """A damaged or inconsistent file, or a stream that breaks a hardware rule."""


class InvalidConfigError(Error, ValueError):
    """A bad option or .ini file."""


class UnsupportedError(Error):
    """Valid, but it cannot be done for this model or this NPU."""


class OverBudgetError(Error):
    """No plan fits a budget."""


class LimitExceededError(Error):
    """Past one of the documented size limits."""


class CancelledError(Error):
    """The progress callback asked to stop."""


class OutOfMemoryError(Error, MemoryError):
    """An allocation failed."""


class InternalError(Error):
    """A fault in markeb."""


BY_CODE: dict[int, type[Error]] = {
    1: InvalidArgumentError,
    2: InvalidModelError,
    3: InvalidConfigError,
    4: UnsupportedError,
    5: OverBudgetError,
    6: LimitExceededError,
    7: CancelledError,
    8: OutOfMemoryError,
    9: InternalError,
}
