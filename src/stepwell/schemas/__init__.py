"""JSON Schema: validation within a budget, explanations of refusals, lint and forms."""
