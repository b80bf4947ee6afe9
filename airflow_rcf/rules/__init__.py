"""The rules that keep a sink from writing a wrong book, a file for each. A sink calls those that apply to it."""
