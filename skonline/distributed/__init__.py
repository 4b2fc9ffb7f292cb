"""Fitting on a Dask cluster."""

from skonline.distributed._fit import fit_dask

__all__ = ["fit_dask"]
