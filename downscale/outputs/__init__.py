"""Everything that is written: the model file, tables, NetCDF and the report."""
