"""The Dataflow tab of a run's page."""
