"""Linear regressions for each station, on one engine and one tuner.

A method's module maps `Problems` (centred cross-products) to a `Path` of candidate coefficients. The rest is
shared: `cells` and `named` gather the predictors, `design` lines them up, `tuner` validates the candidates,
`fitting` runs the batches of stations and `equation` stores and applies the result.
"""
