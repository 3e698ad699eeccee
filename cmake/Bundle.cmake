# The `bundle` target.
