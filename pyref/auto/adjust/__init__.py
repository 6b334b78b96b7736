"""Maps of distributions that are learned from held-out forecasts. Read `adjustment`, and then in the order in which
the tabular model applies them: `unfamiliar` with `beyond` and `groups`, `small_sample`, `support`, `recalibration` and
`tails`."""
