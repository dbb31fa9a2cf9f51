"""Effect sizes, intervals and the study's tables. `analysis` is the way in."""
