"""The regressions that forecast a location. Read `centre` and `own_target`; then `ridge`, `additive`, `boosting`,
`chain`, `process`, `warp`, `kernel`, `text`, `given` and `poisson`; and last `stack` and `scale`."""
