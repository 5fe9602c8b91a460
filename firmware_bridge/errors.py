"""The one error that a device call raises."""


class DeviceError(Exception):
    """A device could not be used. The message names the port and says what to check."""
