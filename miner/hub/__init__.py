"""The centre: it archives stations, forwards their alarms and carries signed changes to them."""
