"""Our predictions beside published figures."""
