"""The public exception and warning classes."""


class InputError(ValueError):
    """An argument breaks an input rule. The message names the cause and the fix."""

    def __str__(self) -> str:
        return f"sparkauc: {super().__str__()}"


class PlannerWarning(UserWarning):
    """A query falls back to a slower execution path. Its result is still exact."""
