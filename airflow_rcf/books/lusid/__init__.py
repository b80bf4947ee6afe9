"""LUSID itself, through its REST API."""
