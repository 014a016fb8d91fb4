"""Conversions between text and values, which the text formats share."""
