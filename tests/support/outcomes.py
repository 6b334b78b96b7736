"""What a call refuses or notes, as text, so that a test can put both sides of a limit in two lines."""

from pyfast._base.findings import gathered


def refusal(call, *arguments, **options):
    """The message of its ValueError or TypeError; empty if it has none."""
    try:
        with gathered():
            call(*arguments, **options)
    except (ValueError, TypeError) as error:
        return str(error)
    return ""


def notes(call, *arguments, **options):
    """What it would put in a DataWarning."""
    with gathered() as found:
        call(*arguments, **options)
    return "\n".join(found.values())
