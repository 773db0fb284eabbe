"""The ICU baselines. `catalog` names them, `trainer` says how to add one, `fitting` fits them."""
