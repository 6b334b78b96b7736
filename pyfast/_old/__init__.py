"""All the code that only reads models of earlier releases. No other folder imports it."""

from functools import partial

from .._base.format import VERSION
from .._base.stored import UPGRADES
from . import first_release, migrations, pickles, second_release

__all__ = ["first_release", "install", "second_release"]  # importing those two registers their classes


def install() -> None:
    UPGRADES.update({version: partial(migrations.upgrade, version) for version in range(1, VERSION)})
    pickles.install()
