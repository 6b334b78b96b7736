"""The event model. `fit` states it; then read `rate`, `distributions`, `frequency`, `forms`, `classes` and `caps`."""
