"""How a document names the values of a run: paths, bindings, and the field types that hold them."""
