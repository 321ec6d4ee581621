"""Flows for type checkers to read. None of them is run.

`wired_*.py` holds correct flows, pinned with `assert_type`. `miswired_*.py` holds one mistake on
each marked line, with the error that each checker must give. A mistake has the name that its line
assigns, or else that of its function. Both checkers report a mark that no error matches, so a
miswiring that stops being an error fails the run.
"""
