"""Events: taking them in, keeping them, and handing them to the steps that wait for them."""
