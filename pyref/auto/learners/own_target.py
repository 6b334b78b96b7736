"""Target leakage. **A row's own target must not be recoverable from the inputs of any model that is judged on that
row.**

A held-out centre is a fair residual, but not a fair feature. Among m like rows whose targets sum to S, the mean without
row i is (S − yᵢ)/(m − 1). That mean does not use yᵢ. But among those rows it is a falling line in yᵢ, so
a forest that gets it as a feature can read yᵢ off. Its out-of-bag forecasts are then nearly exact, and a new row, whose
centre is S/m, is told that its residual is nearly zero. Folds and out-of-bag means do the same more weakly, and so does
whatever is computed from them.

The models keep the rule in three ways.

1. No input of a forest depends on the target that is being forecast.
2. A held-out centre is read only by a curve that is linear between knots at least half a mean residual apart. A target
   that moves by one mean residual moves the centres of its m like rows by 1/(m − 1) of that, which is at most 2/(m − 1)
   of the way between two knots. So the leak shrinks as 1/m. The two curves are `scale.py` and
   `tabular/isotonic.py`.
3. Whatever else the targets decide, such as which of many columns to use, or a kernel's lengths, is decided again
   without the rows that are judged: `Problem.fold_models`. The few numbers that all rows decide together, such as a
   penalty, are exempt.

A later stage of a chain, and the forest of residuals, are fitted to *other* rows' residuals, which a row's target has
moved. That is no input, and it cannot flatter: a higher target raises its neighbours' centres and lowers their
residuals, so the row's own forecast moves away from it. The held-out error is then somewhat too large.
"""
