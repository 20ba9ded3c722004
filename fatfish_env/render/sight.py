"""The former names of `visible`, until their last importers have moved."""

from fatfish_env.render.visible import printable
from fatfish_env.render.visible import visible_table as look

__all__ = ["look", "printable"]
