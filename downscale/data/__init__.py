"""The types that pass between layers, with units, time, geography and quality control."""
