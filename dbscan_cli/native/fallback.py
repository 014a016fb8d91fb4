"""Kept only until its last two users are gone."""

from contextlib import nullcontext as if_compilable

__all__ = ["if_compilable"]
