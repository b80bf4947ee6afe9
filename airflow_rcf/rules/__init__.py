"""The rules that keep a sink from writing a wrong book. `review` says which apply to each kind of plan."""
