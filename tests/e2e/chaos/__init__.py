"""The cast of test_chaos.py."""
