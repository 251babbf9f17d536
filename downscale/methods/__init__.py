"""Forecast methods: arrays in, arrays out."""
