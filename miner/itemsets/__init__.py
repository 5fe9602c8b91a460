"""Frequent itemsets and association rules of any transactions."""
