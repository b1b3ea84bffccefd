"""Growing a tree: take a node, draw and read its columns, have them searched, and move its rows."""
