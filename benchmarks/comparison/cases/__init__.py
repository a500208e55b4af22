"""Every case, in the order of the report."""

from comparison.cases import chain, layers, loads, memory, python_asset, startup, windows

_MODULES = layers, chain, windows, loads, memory, startup, python_asset
CASES = {case.name: case for module in _MODULES for case in module.CASES}
