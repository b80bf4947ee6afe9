"""The rules that keep a sink from writing a wrong book."""
