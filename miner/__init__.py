"""The centre: clustering, mining, backtests, reports and the hub."""
