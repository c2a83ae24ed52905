"""Tools, agents and events, as saved."""
