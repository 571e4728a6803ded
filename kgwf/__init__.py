"""A durable workflow runtime on an RDF knowledge graph."""
