"""Columns to points: choosing, checking, units and scaling."""
