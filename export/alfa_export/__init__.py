"""Turns any torch module into a bundle: trace it, quantize it, check it and write it.

It knows neither model. Each one's `export.py` describes its network as a `Form`, in `graph.py`.
"""
