"""The methods of the two published studies."""
