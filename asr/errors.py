"""The two kinds of mistake that a user can make. Each message is one line that names the cause."""


class InputError(Exception):
    """A file, corpus or model folder cannot be used. The command line exits with 1."""


class UsageError(ValueError):
    """The options make no sense, alone or together. The command line exits with 2."""


def needs_full_install(error: ModuleNotFoundError) -> UsageError:
    return UsageError(f"this needs {error.name}, which the small install lacks: pip install .")
